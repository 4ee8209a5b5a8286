package querygrid

import (
	"database/sql"
	"encoding/hex"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var mysqlKinds = map[string]types.Kind{
	"TINYINT": types.Int2, "UNSIGNED TINYINT": types.Int2, "SMALLINT": types.Int2, "YEAR": types.Int2,
	"UNSIGNED SMALLINT": types.Int4, "MEDIUMINT": types.Int4, "UNSIGNED MEDIUMINT": types.Int4, "INT": types.Int4,
	"UNSIGNED INT": types.Int8, "BIGINT": types.Int8, "UNSIGNED BIGINT": types.Numeric, "DECIMAL": types.Numeric,
	"FLOAT": types.Float4, "DOUBLE": types.Float8,
	"DATE": types.Date, "DATETIME": types.Timestamp, "TIMESTAMP": types.Timestamptz,
	"TIME": types.Interval, // It reaches from -838 hours to 838.
	"CHAR": types.Text, "VARCHAR": types.Text, "TINYTEXT": types.Text, "TEXT": types.Text, "MEDIUMTEXT": types.Text, "LONGTEXT": types.Text,
	"ENUM": types.Text, "SET": types.Text, "NULL": types.Text, "JSON": types.JSON,
	"BINARY": types.Bytea, "VARBINARY": types.Bytea, "TINYBLOB": types.Bytea, "BLOB": types.Bytea, "MEDIUMBLOB": types.Bytea, "LONGBLOB": types.Bytea,
	"BIT": types.Bytea,
}

// mysqlForm is a column's type as the protocol gives it.
type mysqlForm struct {
	name             string
	precision, scale int64
}

func mysqlFormOf(field *sql.ColumnType) mysqlForm {
	precision, scale, _ := field.DecimalSize()
	return mysqlForm{field.DatabaseTypeName(), precision, scale}
}

// fits reports whether values of another form are read as this one's are, and without rounding.
// The server gives an expression slightly different types inside a derived table and outside.
func (f mysqlForm) fits(other mysqlForm) bool {
	was, now := types.Of(mysqlKinds[f.name]), types.Of(mysqlKinds[other.name])
	return other.name == "NULL" || was.IsInteger() && now.IsInteger() || was.Kind == types.Numeric && now.IsInteger() ||
		was == now && (was.IsFloat() || other.scale <= f.scale)
}

func mysqlColumn(field *sql.ColumnType) *column {
	form := mysqlFormOf(field)
	c := &column{quoted: mysql{}.quote(field.Name()), remoteType: strings.ToLower(form.name), form: form, narrow: true}
	c.Name, c.Type = strings.ToLower(field.Name()), types.Of(mysqlKinds[form.name]) // Names of columns ignore case there.
	switch c.Type.Kind {
	case types.Unknown:
		c.refuse()
	case types.Numeric:
		if c.Type = wideNumeric(20, 0); form.name == "DECIMAL" {
			// The driver takes a place off for the sign, which an unsigned column does not have.
			c.Type = wideNumeric(int(form.precision)+min(1, max(0, types.MaxPrecision-int(form.precision))), int(form.scale))
		}
	case types.Timestamp, types.Timestamptz, types.Interval:
		c.Type.SecondDigits = uint8(min(form.scale, 6)) + 1
	}
	// A year of two digits is widened there, and floats that state their places are compared within a tolerance.
	c.opaque = c.opaque || form.name == "YEAR" || form.name == "BIT" || c.Type.IsFloat() || c.Type.Is(types.JSON) || c.Type.Is(types.Interval)
	return c
}

// declareMySQL adds what the table's definition says.
func (c *column) declareMySQL(declared, charset string, length int64) {
	c.remoteType, c.narrow = declared, charset != "utf8mb4"
	var precision, scale int
	switch {
	case declared == "bit(1)":
		c.Type = types.Of(types.Bool)
	case c.Type.Is(types.Text) && strings.HasPrefix(declared, "char(") && length > 0:
		c.Type = types.Type{Kind: types.Char, Length: int32(length)}
	case c.Type.Is(types.Text) && strings.HasPrefix(declared, "varchar("):
		c.Type = types.Type{Kind: types.Varchar, Length: int32(length)}
	case strings.HasPrefix(declared, "decimal("):
		if _, err := fmt.Sscanf(declared, "decimal(%d,%d)", &precision, &scale); err == nil {
			c.Type = wideNumeric(precision, scale)
		}
	}
}

// mysqlCell is a [sql.Scanner] for one column, which is nil if it is not wanted.
type mysqlCell struct {
	column *column
	value  types.Value
}

func (cell *mysqlCell) Scan(source any) (err error) {
	c := cell.column
	if cell.value = types.Null; c == nil || source == nil {
		return nil
	}
	var text string
	switch v := source.(type) {
	case float32:
		cell.value = types.NewFloat(float64(v))
		return nil
	case float64:
		cell.value = types.NewFloat(v)
		return nil
	case int64:
		if c.Type.Kind == types.Int8 || c.Type.Kind == types.Int4 && v == int64(int32(v)) || c.Type.Kind == types.Int2 && v == int64(int16(v)) {
			cell.value = types.NewInt(v)
			return nil
		}
		text = fmt.Sprint(v)
	case []byte:
		text = string(v)
	default:
		text = fmt.Sprint(v)
	}
	switch c.Type.Kind {
	case types.Bytea:
		cell.value = types.NewString(text)
	case types.Bool:
		cell.value = types.NewBool(text != "\x00")
	default:
		if err = types.CheckEncoding(text); err == nil {
			cell.value, err = types.ParseText(c.Type, text, utc)
		}
	}
	if err != nil {
		return c.unreadable(err)
	}
	return nil
}

// MySQL promises dates only between these years. Its TIMESTAMP is seconds since 1970, in 31 bits.
var (
	firstMySQLTime = time.Date(1000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()
	lastMySQLTime  = time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro() - 1
)

const (
	microsPerDay  = 86400e6
	longestTime   = (839*3600 - 1) * 1e6
	lastTimestamp = math.MaxInt32 * 1e6
)

// bind casts each argument that travels as text, which the server would otherwise compare with a number as a double.
func (mysql) bind(s *statement, c *column, v types.Value) (string, error) {
	t, marker, held := c.Type, "?", true
	var arg any
	switch {
	case v.IsNull():
	case c.refused:
		held = false
	case t.IsInteger(), t.Is(types.Bool):
		arg = v.Int()
	case t.IsFloat():
		arg, held = v.Float(), !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0)
	case t.Is(types.Numeric):
		arg, marker = string(types.AppendText(nil, t, v, utc)), fmt.Sprintf("CAST(? AS DECIMAL(65,%d))", min(t.Scale, 30))
		held = t.Scale <= 30
	case t.Is(types.Bytea):
		arg, marker = hex.EncodeToString([]byte(v.Str())), "UNHEX(?)"
	case t.Is(types.Date):
		held = v.Int() >= firstMySQLTime/microsPerDay && v.Int() <= lastMySQLTime/microsPerDay
		arg, marker = time.Unix(v.Int()*86400, 0).UTC().Format(time.DateOnly), "CAST(? AS DATE)"
	case t.Is(types.Timestamp), t.Is(types.Timestamptz):
		held = v.Int() >= firstMySQLTime && v.Int() <= lastMySQLTime
		arg, marker = time.UnixMicro(v.Int()).UTC().Format("2006-01-02 15:04:05.000000"), "CAST(? AS DATETIME(6))"
	case t.Is(types.Interval):
		span := v.Interval()
		micros := float64(span.Days)*microsPerDay + float64(span.Micros)
		held = span.Months == 0 && math.Abs(micros) <= longestTime
		arg = string(types.AppendText(nil, t, types.NewInterval(types.Span{Micros: int64(micros)}), utc))
	default:
		arg = v.Str()
	}
	if !held {
		return "", sqlerr.New(sqlerr.DataException, "%s cannot be sent to column %s, which is %s", types.AppendText(nil, t, v, utc), c.quoted, c.remoteType)
	}
	s.args = append(s.args, arg)
	return marker, nil
}

// compare tests strings by the bytes of their UTF-8, since collations ignore case, accents and trailing blanks.
// An equality is also given in the column's own collation, which lets more rows through but can use an index.
func (d mysql) compare(s *statement, c *column, operator string, values []types.Value) string {
	bind := func(v types.Value) (string, error) { return d.bind(s, c, v) }
	if c.Type.Is(types.Timestamptz) {
		for _, v := range values {
			if v.Int() < 1e6 || v.Int() > lastTimestamp {
				return ""
			}
		}
	}
	if !c.Type.IsString() {
		return comparison(c.quoted, operator, values, bind)
	}
	text, narrowed := d.plainText(c), ""
	if operator == "LIKE" {
		return comparison(text+" COLLATE utf8mb4_bin", operator, values, bind)
	}
	if operator == "=" && (!c.narrow || isASCII(values)) {
		narrowed = comparison(c.quoted, operator, values, bind) + " AND "
	}
	return narrowed + comparison("CAST("+text+" AS BINARY)", operator, values, func(v types.Value) (string, error) {
		marker, err := bind(v)
		return "CAST(" + marker + " AS BINARY)", err
	})
}
