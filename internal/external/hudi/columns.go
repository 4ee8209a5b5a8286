package hudi

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// metaColumns come before a table's own, unless it has turned them off.
var metaColumns = []string{"_hoodie_commit_time", "_hoodie_commit_seqno", "_hoodie_record_key", "_hoodie_partition_path", "_hoodie_file_name"}

var avroKinds = map[string]types.Kind{
	"boolean": types.Bool, "int": types.Int4, "long": types.Int8, "float": types.Float4, "double": types.Float8, "null": types.Text,
	"string": types.Text, "enum": types.Text, "bytes": types.Bytea, "fixed": types.Bytea, "record": types.JSON, "array": types.JSON, "map": types.JSON,
}

var logicalKinds = map[string]types.Kind{
	"date": types.Date, "time-millis": types.Time, "time-micros": types.Time, "uuid": types.Text,
	"timestamp-millis": types.Timestamptz, "timestamp-micros": types.Timestamptz, "local-timestamp-millis": types.Timestamp, "local-timestamp-micros": types.Timestamp,
}

// unknownType is the error for a type that is not understood.
type unknownType string

func (u unknownType) Error() string { return string(u) }

// avroColumns returns the fields of a record's schema, as yet without ids.
func avroColumns(text string) (columns []schema.Column, _ error) {
	var record struct {
		Fields []struct {
			Name, Doc string
			Type      any
		}
	}
	if err := json.Unmarshal([]byte(text), &record); err != nil {
		return nil, err
	} else if len(record.Fields) == 0 {
		return nil, errors.New("it has no fields")
	}
	named := namedTypes{}
	for _, f := range record.Fields {
		t, err := named.typeOf(f.Type)
		if err != nil {
			return nil, fmt.Errorf("%w, in column %q", err, f.Name)
		} else if f.Name == "" {
			return nil, errors.New("a field has no name")
		}
		columns = append(columns, schema.Column{Name: f.Name, Type: t, Comment: f.Doc})
	}
	return columns, nil
}

// namedTypes are those that a schema has defined so far, by the last part of the name. One that two share is Unknown.
type namedTypes map[string]types.Type

func (n namedTypes) typeOf(stated any) (t types.Type, err error) {
	switch stated := stated.(type) {
	case string:
		if kind, primitive := avroKinds[stated]; primitive {
			return types.Of(kind), nil
		} else if t = n[stated]; t.Kind == types.Unknown {
			t = n[lastPart(stated)]
		}
	case []any:
		if branches := slices.DeleteFunc(stated, func(branch any) bool { return branch == "null" }); len(branches) == 1 {
			return n.typeOf(branches[0])
		}
		return t, unknownType("an Avro union of several types")
	case map[string]any:
		return n.define(stated)
	}
	if t.Kind == types.Unknown {
		return t, unknownType(fmt.Sprintf("the Avro type %.100q", fmt.Sprint(stated)))
	}
	return t, nil
}

func lastPart(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func (n namedTypes) define(stated map[string]any) (t types.Type, err error) {
	if t, err = n.typeOf(stated["type"]); err != nil {
		return t, err
	}
	precision, _ := stated["precision"].(float64)
	scale, _ := stated["scale"].(float64)
	switch logical, _ := stated["logicalType"].(string); {
	case logical == "decimal" && precision >= max(scale, 1) && scale >= 0 && precision <= types.MaxPrecision:
		t = types.Decimal(int(precision), int(scale), types.Declared)
	case logicalKinds[logical] != types.Unknown:
		t = types.Of(logicalKinds[logical])
	case logical != "":
		return t, unknownType(fmt.Sprintf("the Avro type %.100q", logical))
	}
	if name, _ := stated["name"].(string); name != "" {
		if old, taken := n[lastPart(name)]; taken && old != t {
			n[lastPart(name)] = types.Type{}
		} else {
			n[lastPart(name)] = t
		}
		namespace, _ := stated["namespace"].(string)
		if full := strings.TrimPrefix(namespace+"."+name, "."); full != lastPart(name) {
			n[full] = t
		}
	}
	within := []any{stated["items"], stated["values"]}
	fields, _ := stated["fields"].([]any)
	for _, f := range fields {
		member, _ := f.(map[string]any)
		within = append(within, member["type"])
	}
	for _, part := range within {
		_, _ = n.typeOf(part) // Only its names are wanted, since a nested value is shown as it is stored.
	}
	return t, nil
}
