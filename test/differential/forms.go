package differential

import "strings"

// A form is SQL with holes:
//
//	{int4}   an expression of that type     {T}      one of any type that has an order, the same throughout the form
//	{int}    of any integer type            {~}      one that can be compared with {T}
//	{any}    of any type, to be printed     {small}  an integer near zero
//	{a;b}    one of these texts             {@name}  one of the texts of a vocabulary
//
// A form that starts with "places:", "scale:" or "sum:" is subject to that allowed difference.
func forms(text string) (all []string) {
	for line := range strings.Lines(text) {
		for form := range strings.SplitSeq(line, "    ") {
			if form = strings.TrimSpace(form); form != "" {
				all = append(all, form)
			}
		}
	}
	return all
}

var vocabularies = map[string][]string{
	"compare":  strings.Fields("= = = <> < <= > >="),
	"like":     strings.Fields(`'a%' '%b%' '_' '%' 'a_c' '' 'A%' '%\%%' '%c' 'ab' '_%_' 'é%'`),
	"regexp":   strings.Fields(`'a' '^a' 'b$' '[a-c]+' '(a)(b)?' '\d+' 'l+o' ',' '^$' '.' '\s' 'a|B' '(.)\1' 'x*'`),
	"dateUnit": strings.Fields("year month day dow doy week quarter isoyear isodow decade century millennium epoch"),
	"timeUnit": strings.Fields("hour minute second milliseconds microseconds epoch"),
	"spanUnit": strings.Fields("year month day hour minute second epoch quarter"),
	"cut":      strings.Fields("'year' 'quarter' 'month' 'week' 'day' 'hour' 'minute' 'second' 'milliseconds' 'decade' 'century'"),
	"zone":     strings.Fields("'UTC' 'America/New_York' 'Asia/Kolkata' 'Europe/London'"),
	"picture":  {"'YYYY-MM-DD'", "'HH24:MI:SS.US'", "'FMDay, FMDD FMMonth YY'", "'IYYY-IW-ID'", "'Dy Mon DDD HH12 AM'", "'Q J BC'"},
	"digits":   strings.Fields("'999' 'FM9,999,990.00' 'S0999.9' '99999MI' '9999.999'"),
	"key":      strings.Fields("'a' 'a' 'b' 'c'"),
	"path":     {"'{a}'", "'{a,0}'", "'{b,a}'", "'{1}'", "'{-1}'"},
	"jsonpath": {"'$.a'", "'$[*]'", "'$.*'", "'$[*] ? (@ > 1)'", "'$.a[last]'", "'$.size()'", "'strict $.a'"},
}

var scalarForms = map[*sqlType][]string{
	boolean: forms(`
		{T} {@compare} {T}    {T} {@compare} {T}    {T} {@compare} {~}    {T} {@compare} {~}    {int} {@compare} {int}
		{bool} AND {bool}    {bool} AND {bool}    {bool} OR {bool}    {bool} OR {bool}    NOT {bool}    NOT {bool}
		{bool} AND {bool} OR {bool}    {bool} IS {;NOT }{TRUE;FALSE;UNKNOWN}    {T} IS {;NOT }NULL    {T} IS {;NOT }NULL
		{T} IS {;NOT }DISTINCT FROM {~}    {T} {;NOT }BETWEEN {;;;SYMMETRIC }{T} AND {~}    {T} {;NOT }IN ({T}, {T}, {T})
		{T} {;NOT }IN ({~}, {~})    {int} {;NOT }IN ({small}, {small}, {int})    ({T}, {int4}) {@compare} ({T}, {int})
		({T}, {text}) IS {;NOT }NULL    ({int4}, {T}) {;NOT }IN (({small}, {T}), ({int4}, {T}))    ({T}, {int4}) IS DISTINCT FROM ({T}, {int4})
		{text} {;NOT }{LIKE;ILIKE} {@like}    {varchar} {;NOT }LIKE {text}    {char} {LIKE;ILIKE} {@like}    {text} LIKE {'a!%';'%!_%'} ESCAPE '!'
		{text} {~;~*;!~;!~*} {@regexp}    {text} {;NOT }SIMILAR TO {'a%';'(a|b)+';'_b*'}    regexp_like({text}, {@regexp})    starts_with({text}, {text})
		{int} {@compare} {ANY;ALL} ({int4[]})    {text} {@compare} {ANY;ALL} ({text[]})    {text} LIKE ANY ({text[]})
		{int4[]} {@>;<@;&&} {int4[]}    {text[]} {@>;<@;&&} {text[]}    {jsonb} {@>;<@} {jsonb}    {jsonb} ? {text}    {jsonb} {?|;?&} {text[]}
		jsonb_path_exists({jsonb}, {@jsonpath})    isfinite({date})    isfinite({timestamp})    CAST({int4} AS bool)
		({date}, {date}) OVERLAPS ({date}, {date})    ({timestamp}, {interval}) OVERLAPS ({timestamp}, {timestamp})
		CAST(CAST({bool} AS text) AS bool)`),
	smallint: forms(`{int2} {+;-;*;/;%;&;|;#} {int2}    {-;+;~;@} {int2}    abs({int2})    CAST({int} AS int2)    CAST({numeric} AS int2)
		CAST({float4} AS int2)    {int2} {<<;>>} {small}`),
	integer: forms(`
		{int4} {+;-;*} {int4}    {int4} {+;-;*} {int4}    {int4} {+;-;*} {int2}    {int4} {/;%} {int4}    {int4} {/;%} nullif({int4}, 0)
		{int4} {/;%} {2;3;-2;-1}    {int4} {&;|;#} {int4}    {int4} {<<;>>} {small}    {-;+;~} {int4}    abs({int4})    {mod;gcd;lcm}({int4}, {int4})
		CAST({int} AS int4)    CAST({numeric} AS int4)    CAST({float8} AS int4)    CAST({bool} AS int4)    CAST({text} AS int4)
		CAST(CAST({int} AS text) AS int4)    CAST({jsonb} AS int4)    CAST({bytea} AS int4)    {date} - {date}
		{length;char_length;octet_length;bit_length;ascii}({text})    length({char})    length({bytea})    position({text} IN {text})
		strpos({text}, {varchar})    regexp_count({text}, {@regexp})    regexp_instr({text}, {@regexp})    get_byte({bytea}, {small})
		({int4[]})[{small}]    cardinality({text[]})    array_{length;upper;lower}({int4[]}, 1)    array_position({int4[]}, {int4})
		jsonb_array_length({jsonb})    num_{nulls;nonnulls}({T}, {int4}, {text})    width_bucket({float8}, 0, 10, 4)    width_bucket({numeric}, 0, 10, 5)
		min_scale({numeric})`),
	bigint: forms(`{int8} {+;-;*} {int}    {int} {+;-;*} {int8}    {int8} {/;%} {int}    {int} {/;%} nullif({int8}, 0)    {int8} {&;|;#} {int8}
		{int8} {<<;>>} {small}    {-;~} {int8}    abs({int8})    gcd({int8}, {int8})    CAST({int} AS int8)    CAST({numeric} AS int8)    CAST({float8} AS int8)`),
	numeric: forms(`
		{numeric} {+;-} {numeric}    {numeric} {+;-} {numeric}    {numeric} {+;-;*} {int}    {int} {+;-;*} {numeric}    places: {numeric} * {numeric}
		places: {numeric} / {numeric}    places: {numeric} / nullif({int4}, 0)    places: {int} / nullif({numeric}, 0)    {numeric} % {numeric}
		div({numeric}, {numeric})    - {numeric}    abs({numeric})    scale: {ceil;floor;sign;round;trunc}({numeric})    {round;trunc}({numeric}, {0;1;2;3;-1})
		scale: round({numeric}, {small})    scale: trim_scale({numeric})    CAST({numeric} AS numeric{(12,1);(5,2);(20,8);(10)})    scale: CAST({int} AS numeric)
		CAST({int} AS numeric(20,1))    CAST({float8} AS numeric(20,4))    CAST({float4} AS numeric(12,3))    places: CAST({float8} AS numeric)
		scale: CAST({text} AS numeric)    scale: CAST({jsonb} AS numeric)    places: sqrt(abs({numeric}))    places: {sqrt;ln;log}({numeric})
		places: exp(least({numeric}, 10))    places: power({numeric}, {2;3;0;-1})
		scale: extract({@dateUnit} FROM {date})    scale: extract({@dateUnit} FROM {timestamp})    scale: extract({@timeUnit} FROM {timestamptz})
		scale: extract({@timeUnit} FROM {time})    scale: extract({@spanUnit} FROM {interval})    scale: to_number({text}, '999D9')`),
	float4: forms(`{float4} {+;-;*;/} {float4}    - {float4}    abs({float4})    CAST({int} AS float4)    CAST({numeric} AS float4)    CAST({float8} AS float4)
		CAST(CAST({float4} AS text) AS float4)`),
	float8: forms(`
		{float8} {+;-;*} {float8}    {float8} {+;-;*;/} {float4}    {float8} {+;-;*;/} {int}    {numeric} {+;-;*} {float8}    {float4} {+;*} {int}
		{float8} / nullif({float8}, 0)    - {float8}    {abs;ceil;floor;round;trunc;sign}({float8})    {round;floor}({int4})    {sqrt;ln;log;exp;cbrt}({float8})
		{sqrt;cbrt}(abs({float8}))    {sin;cos;tan;atan;asin;tanh;degrees;radians;sind}({float8})    atan2({float8}, {float8})    power({float8}, {small})
		{int4} ^ {small}    CAST({int} AS float8)    CAST({numeric} AS float8)    CAST({float4} AS float8)    CAST({text} AS float8)
		CAST(CAST({float8} AS text) AS float8)    date_part('{@dateUnit}', {timestamptz})    date_part('{@timeUnit}', {timestamp})
		date_part('{@spanUnit}', {interval})`),
	char:    forms(`CAST({text} AS char({3;5}))    CAST({char} AS char({2;8}))    CAST({varchar} AS char(5))    CAST({int4} AS char(5))`),
	varchar: forms(`CAST({text} AS varchar{;(2);(10)})    CAST({char} AS varchar{;(3)})    CAST({any} AS varchar{;(6)})`),
	text: forms(`
		{text} || {text}    {text} || {varchar}    {char} || {text}    {text} || CAST({any} AS text)    {text} || {int}    {date} || {text}
		CAST({any} AS text)    CAST({any} AS text)    CAST({any} AS text)    {upper;lower;initcap;reverse;md5;btrim;ltrim;rtrim}({text})    {upper;lower}({char})
		trim({BOTH;LEADING;TRAILING} {text} FROM {text})    {left;right;substr;repeat}({text}, {small})    substring({text} FROM {small} FOR {small})
		substr({varchar}, {small}, 2)    substring({text} FROM {@regexp})    {lpad;rpad}({text}, {small}, {text})    {replace;translate}({text}, {text}, {text})
		split_part({text}, {',';' ';'b'}, {small})    overlay({text} PLACING {text} FROM {small})    concat({any}, {any})    concat_ws({text}, {any}, {any})
		format('%s-%L', {any}, {any})    format('%I %5s', {text}, {text})    quote_{ident;literal;nullable}({text})    chr({small} + 97)    to_hex({int4})
		regexp_replace({text}, {@regexp}, {'x';'';'<\&>'}{;, 'g';, 'gi'})    regexp_substr({text}, {@regexp})    encode({bytea}, {'hex';'base64';'escape'})
		to_char({timestamp}, {@picture})    to_char({timestamptz}, {@picture})    to_char({date}, {@picture})    to_char({interval}, 'DD HH24:MI:SS')
		to_char({int4}, {@digits})    to_char({numeric}, {@digits})    {json} ->> {@key}    {jsonb} ->> {@key}    {jsonb} ->> {small}    {jsonb} #>> {@path}
		json_typeof({json})    jsonb_{typeof;pretty}({jsonb})    ({text[]})[{small}]    array_to_string({int4[]}, {text})    array_to_string({text[]}, ',', '*')
		CAST(ROW({any}, {any}) AS text)    CAST(pg_typeof({T}) AS text)`),
	bytea: forms(`{bytea} || {bytea}    substr({bytea}, {small}, 2)    sha256({bytea})    convert_to({text}, 'UTF8')    decode(md5({text}), 'hex')
		CAST({text} AS bytea)    CAST({int} AS bytea)    btrim({bytea}, {bytea})`),
	date: forms(`{date} {+;-} {int4}    {small} + {date}    CAST({timestamp} AS date)    CAST({timestamptz} AS date)    CAST(CAST({date} AS text) AS date)
		make_date(2020, {small}, {int4})    to_date(to_char({date}, 'YYYY-MM-DD'), 'YYYY-MM-DD')    CAST({text} AS date)`),
	clock: forms(`{time} {+;-} {interval}    CAST({timestamp} AS time)    CAST({timestamptz} AS time)    CAST({interval} AS time)    CAST({time} AS time(0))
		make_time({small}, {int4}, 1.5)`),
	timestamp: forms(`{timestamp} {+;-} {interval}    {date} {+;-} {interval}    {date} + {time}    CAST({date} AS timestamp)    CAST({timestamptz} AS timestamp)
		CAST({timestamp} AS timestamp({0;3}))    date_trunc({@cut}, {timestamp})    {timestamptz} AT TIME ZONE {@zone}
		date_bin({'15 minutes';'2 days'}, {timestamp}, '2020-01-01')    CAST(CAST({timestamp} AS text) AS timestamp)`),
	timestamptz: forms(`{timestamptz} {+;-} {interval}    CAST({date} AS timestamptz)    CAST({timestamp} AS timestamptz)    date_trunc({@cut}, {timestamptz})
		date_trunc({@cut}, {date})    date_trunc({@cut}, {timestamptz}, {@zone})    {timestamp} AT TIME ZONE {@zone}    to_timestamp({int4})
		CAST(CAST({timestamptz} AS text) AS timestamptz)`),
	interval: forms(`{interval} {+;-} {interval}    - {interval}    {interval} * {small}    {interval} * {float8}    {interval} / {small}
		{timestamp} - {timestamp}    {timestamptz} - {timestamptz}    {time} - {time}    age({timestamp}, {timestamp})    justify_{days;hours;interval}({interval})
		make_interval(days => {small}, mins => {int4})    date_trunc({'day';'hour';'year'}, {interval})    CAST({time} AS interval)
		CAST(CAST({interval} AS text) AS interval)`),
	uuid: forms(`CAST(md5({text}) AS uuid)    CAST(CAST({uuid} AS text) AS uuid)`),
	json: forms(`{json} -> {@key}    {json} -> {small}    {json} #> {@path}    to_json({any})    json_build_array({any}, {any})    json_build_object({@key}, {any})
		CAST({jsonb} AS json)    row_to_json(ROW({any}, {any}))    array_to_json({text[]})    json_strip_nulls({json})`),
	jsonb: forms(`{jsonb} -> {@key}    {jsonb} -> {small}    {jsonb} #> {@path}    ({jsonb})[{@key}]    {jsonb} || {jsonb}    {jsonb} - {text}    {jsonb} #- {@path}
		to_jsonb({any})    jsonb_build_array({any}, {any})    jsonb_build_object({@key}, {any}, {text}, {any})    CAST({json} AS jsonb)    CAST({text} AS jsonb)
		jsonb_{set;insert}({jsonb}, {@path}, {jsonb})    jsonb_strip_nulls({jsonb})    jsonb_path_query_{array;first}({jsonb}, {@jsonpath})`),
	integers: forms(`ARRAY[{int4}, {int4}]    ARRAY[{int2}, {int4}, {int4}]    {int4[]} || {int4[]}    {int4[]} || {int4}    array_prepend({int4}, {int4[]})
		({int4[]})[{small}:{small}]    array_{remove;append;positions}({int4[]}, {int4})    array_replace({int4[]}, {int4}, {int4})    array_{sort;reverse}({int4[]})
		CAST(CAST({int4[]} AS text) AS int4[])`),
	texts: forms(`ARRAY[{text}, {text}]    {text[]} || {text[]}    array_{append;remove}({text[]}, {text})    ({text[]})[{small}:]    string_to_array({text}, {text})
		regexp_{match;split_to_array}({text}, {@regexp})    CAST({int4[]} AS text[])`),
}

// aggregateForms do not depend on the order of their rows. Those that do are in aggregate.go.
var aggregateForms = map[*sqlType][]string{
	boolean:  forms(`{bool_and;bool_or;every}({bool})`),
	smallint: forms(`bit_{and;or;xor}({int2})`),
	integer:  forms(`bit_{and;or;xor}({int4})`),
	bigint:   forms(`count(*)    count(*)    count({T})    sum({int4})    sum({int4})    sum({int2})    regr_count({float8}, {float8})`),
	numeric:  forms(`sum({numeric})    sum({numeric})    sum({int8})    places: avg({numeric})    places: avg({int})    places: {var_pop;var_samp;stddev;stddev_pop}({numeric})    places: {variance;stddev}({int4})`),
	float4:   forms(`sum: sum({float4})`),
	float8:   forms(`sum: {sum;avg}({float8})    sum: avg({float4})    sum: {var_pop;var_samp;stddev}({float8})    sum: {covar_pop;covar_samp;regr_avgx;regr_sxy}({float8}, {float8})`),
	interval: forms(`{sum;avg}({interval})`),
}

// tableForms are the functions that give rows of a type.
var tableForms = map[*sqlType][]string{
	integer: forms(`generate_series({small}, {small})    generate_series({small}, {small}, {2;-1})    unnest({int4[]})    generate_subscripts({text[]}, 1)`),
	text:    forms(`unnest({text[]})    string_to_table({text}, ',')    regexp_split_to_table({text}, {@regexp})    jsonb_object_keys({jsonb})    jsonb_array_elements_text(jsonb_build_array({any}, {any}))`),
	jsonb:   forms(`jsonb_array_elements({jsonb})    jsonb_path_query({jsonb}, {@jsonpath})`),
}
