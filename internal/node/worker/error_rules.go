package worker

import (
	"regexp"
	"strings"

	"github.com/tarn-db/tarn/internal/node/workproto"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// rule words one family of the engine's errors. Its patterns match from the start,
// so that a user's text which the engine quotes cannot choose the rule.
type rule struct {
	class, message string
	word           func(groups []string) *sqlerr.Error
}

const (
	anyClass     = `[A-Za-z ]*?`
	valueClasses = `Conversion|Out of Range|Invalid Input|Decimal|Invalid`
	engineType   = `([A-Z][A-Z0-9]*(?: WITH TIME ZONE)?)`
)

// rules are tried in order. What none matches is a fault of ours, and is reported as XX000.
var rules = []rule{
	{`INTERRUPT`, ``, as(errCanceled)},
	{anyClass, tooDeep.String()[1:], as(sqlerr.New(sqlerr.StatementTooComplex, "the statement is nested too deeply").
		WithDetail("Expressions and queries may nest %d levels, counting those that functions expand to.", maxDepth))},

	// Resources and files.
	{`Out of Memory`, `failed to offload`, say(sqlerr.DiskFull, "the disk has no room for this statement to spill")},
	{`Out of Memory`, ``, as(workproto.ErrOutOfMemory)},
	{anyClass, `std::bad_alloc`, as(workproto.ErrOutOfMemory)},
	{`IO|FATAL|TransactionContext`, `.*(?:No space left on device|Disk quota exceeded)`, say(sqlerr.DiskFull, "the disk is full")},
	// The class Serialization is no sign of damage: the engine copies plans that way, and a bad block fails its checksum first.
	{`Data Corruption`, ``, as(errCorrupt)},
	{`IO`, `.*(?:[Cc]orrupt|checksum|not a valid DuckDB|Could not read enough bytes|version number)`, as(errCorrupt)},
	{`IO`, ``, say(sqlerr.IOError, "a data file could not be read or written")},
	{`Invalid|Invalid Input|`, `(?:Failed to read (?:Parquet )?file .*)?Invalid string encoding found in Parquet`, as(errCorrupt.WithDetail("A string is not valid UTF-8."))},
	{`Invalid|Invalid Input|`, `(?:No magic bytes|File '.*' (?:too small|is encrypted|metadata is corrupt)|Footer length|Failed to read (?:Parquet )?file|` +
		`TProtocolException|Couldn't deserialize thrift|don't know what type|[\w ]*[Dd]ecompression fail|Out of buffer|Parquet |Malformed Parquet)`, as(errCorrupt)},
	{`Permission`, ``, say(sqlerr.InsufficientPrivilege, "the column engine may not reach outside its folders")},

	// Arithmetic and conversion.
	{`Divide by Zero`, ``, say(sqlerr.DivisionByZero, "division by zero")},
	{valueClasses, `(?:Division|Modulo) by zero`, say(sqlerr.DivisionByZero, "division by zero")},
	{valueClasses, `Could not convert string ['"](.*)['"] to ` + engineType, badText},
	{valueClasses, `invalid (date|time|timestamp) field format: "(.*)", expected`, func(g []string) *sqlerr.Error {
		return sqlerr.New(sqlerr.InvalidDatetimeFormat, "%q is not a valid %s", g[1], g[0])
	}},
	{valueClasses, `(?:date|time|timestamp) field value out of range: "(.*)"`, func(g []string) *sqlerr.Error {
		return sqlerr.New(sqlerr.DatetimeFieldOverflow, "a field of %q is out of range", g[0])
	}},
	{valueClasses, `Type INT\d+ with value -?\d+-\d+-\d+|[^'"]*?(?i:\bdate|\btime|interval|calendar|epoch)[^'"]*?(?i:range|overflow|infinite)|` +
		`[^'"]*?(?i:overflow|could not convert|cannot (?:subtract|add))[^'"]*?(?i:\bdate|\btime|interval)`,
		say(sqlerr.DatetimeFieldOverflow, "a date, time or interval is out of range")},
	{valueClasses, `Overflow in \w+ of ` + engineType, outOfRange},
	{valueClasses, `Type \w+ with value \S+ can't be cast.* destination type ` + engineType, outOfRange},
	{valueClasses, `(?:Casting value \S+ to type|Could not cast value \S+ to|Failed to cast decimal value \S+ to type) ` + engineType, outOfRange},
	{valueClasses, `Cannot create a string of size|[^'"]*(?:maximum (?:allowed )?(?:vector|list) size|Lists larger than)`,
		say(sqlerr.ProgramLimitExceeded, "a string or array is too large")},

	// Functions and clauses.
	{`Invalid Input`, `More than one row returned by a subquery`,
		say(sqlerr.CardinalityViolation, "a subquery used as an expression returned more than one row")},
	{`Invalid Input|Binder`, `(?:Pattern failed to parse\. Error: "|Invalid regex[^:]*: )?(missing \)|missing \]|unexpected \)|trailing \\|` +
		`invalid (?:escape sequence|character class(?: range)?|repetition size|perl operator|named capture group|UTF-8)|` +
		`no argument for repetition operator|bad repetition operator|pattern too large)`, func(g []string) *sqlerr.Error {
		return sqlerr.New(sqlerr.InvalidRegularExpression, "invalid regular expression: %s", g[0])
	}},
	{anyClass, `Like pattern must not end with escape`, say(sqlerr.InvalidEscapeSequence, "a LIKE pattern must not end with its escape character")},
	{anyClass, `Invalid escape string`, say(sqlerr.InvalidEscapeSequence, "an escape string must be empty or one character")},
	{anyClass, `Malformed JSON`, say(sqlerr.InvalidTextRepresentation, "the text is not valid json")},
	{anyClass, `LIMIT/OFFSET cannot be negative`, say(sqlerr.InvalidRowCountInLimit, "LIMIT and OFFSET must not be negative")},
	{anyClass, `Max value \d+ for LIMIT/OFFSET`, say(sqlerr.NumericValueOutOfRange, "LIMIT or OFFSET is too large")},
	{anyClass, `Argument for ntile`, say(sqlerr.InvalidArgumentForNtile, "the argument of ntile must be greater than zero")},
	{anyClass, `Window \w+ \w+ expression|Invalid RANGE (?:PRECEDING|FOLLOWING)`, say(sqlerr.InvalidFrameOffset, "a frame's offset must not be negative or null")},
	{anyClass, `Unknown TimeZone '(.*?)'!`, func(g []string) *sqlerr.Error {
		return sqlerr.New(sqlerr.InvalidParameterValue, "time zone %q is not known", g[0])
	}},
	{valueClasses, `[^'"]*(?i:utf-?8|unicode)`, as(errNotText)},

	// The rest, by class alone.
	{`Not implemented`, `([^\n]*)`, explained(sqlerr.Unsupported("this form of query"))},
	{`Out of Range|Decimal`, ``, as(errOutOfRange)},
	{`Conversion`, ``, say(sqlerr.InvalidTextRepresentation, "a value cannot be converted to the type that is asked for")},
	{`Invalid Input`, `([^\n]*)`, explained(sqlerr.New(sqlerr.InvalidParameterValue, "a function was given a value that it does not accept"))},
}

var (
	errOutOfRange = sqlerr.New(sqlerr.NumericValueOutOfRange, "a value is out of range")
	// internals finds what may be a path, a piece of SQL or one of the engine's own type names.
	internals  = regexp.MustCompile(`[/(_]|INT\d|HUGEINT|TINYINT|\b(?:VARCHAR|BLOB|DECIMAL|DOUBLE|FLOAT|STRUCT|LIST)\b`)
	numberText = regexp.MustCompile(`^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$`)
)

func as(err *sqlerr.Error) func([]string) *sqlerr.Error {
	return func([]string) *sqlerr.Error { return err }
}

func say(code sqlerr.Code, message string) func([]string) *sqlerr.Error {
	return as(&sqlerr.Error{Code: code, Message: message})
}

// explained adds the engine's reason, where that is in plain words.
func explained(err *sqlerr.Error) func([]string) *sqlerr.Error {
	return func(groups []string) *sqlerr.Error {
		if internals.MatchString(groups[0]) {
			return err
		}
		return err.WithDetail("The column engine reports: %s", groups[0])
	}
}

// numberTypes are our names for the engine's types of number.
var numberTypes = map[string]string{
	"INT16": "smallint", "INT32": "integer", "INT64": "bigint", "INT128": "numeric",
	"SMALLINT": "smallint", "INTEGER": "integer", "BIGINT": "bigint", "HUGEINT": "numeric",
	"DECIMAL": "numeric", "FLOAT": "real", "DOUBLE": "double precision",
}

func outOfRange(groups []string) *sqlerr.Error {
	if name, ok := numberTypes[groups[0]]; ok {
		return sqlerr.New(sqlerr.NumericValueOutOfRange, "%s out of range", name)
	}
	return errOutOfRange
}

func badText(groups []string) *sqlerr.Error {
	text, target := groups[0], groups[1]
	name, isNumber := numberTypes[target]
	switch {
	case isNumber && numberText.MatchString(text): // The engine has one error for both.
		return sqlerr.New(sqlerr.NumericValueOutOfRange, "%q is out of range for type %s", text, name)
	case isNumber:
	case target == "INTERVAL":
		return sqlerr.New(sqlerr.InvalidDatetimeFormat, "%q is not a valid interval", text)
	case target == "BOOL":
		name = "boolean"
	default:
		name = strings.ToLower(target)
	}
	return sqlerr.New(sqlerr.InvalidTextRepresentation, "%q is not a valid %s", text, name)
}
