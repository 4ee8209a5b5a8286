package parser

import "strings"

// wordClass says where a word may stand as a name without quotes. The classes are PostgreSQL's.
type wordClass uint8

const (
	anyName      wordClass = iota
	columnName             // Anything but a function or type.
	functionName           // Only a function or type.
	reserved               // Only after AS or a dot.
)

type keyword struct {
	text    string
	class   wordClass
	needsAs bool // It cannot be a select item's alias without AS.
}

const maxKeywordBytes = len("current_timestamp")

var keywords = func() map[string]keyword {
	all := map[string]keyword{}
	for class, words := range map[wordClass]string{
		// These are listed only so that folding their case allocates nothing.
		anyName: `begin by commit count delete first insert last max min next nulls partition rollback rows set sum update`,
		columnName: `between bigint bit boolean char character coalesce dec decimal exists extract float greatest
			grouping inout int integer interval json json_array json_arrayagg json_exists json_object json_objectagg
			json_query json_scalar json_serialize json_table json_value least merge_action national nchar none
			normalize nullif numeric out overlay position precision real row setof smallint substring time timestamp
			treat trim values varchar xmlattributes xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse
			xmlpi xmlroot xmlserialize xmltable`,
		functionName: `authorization binary collation concurrently cross current_schema freeze full ilike inner is
			isnull join left like natural notnull outer overlaps right similar tablesample verbose`,
		reserved: `all analyse analyze and any array as asc asymmetric both case cast check collate column constraint
			create current_catalog current_date current_role current_time current_timestamp current_user default
			deferrable desc distinct do else end except false fetch for foreign from grant group having in initially
			intersect into lateral leading limit localtime localtimestamp not null offset on only or order placing
			primary references returning select session_user some symmetric system_user table then to trailing true
			union unique user using variadic when where window with`,
	} {
		for word := range strings.FieldsSeq(words) {
			all[word] = keyword{text: word, class: class}
		}
	}
	for word := range strings.FieldsSeq(`array as char character create except fetch filter for from grant group having
		intersect into isnull limit notnull offset on order over overlaps precision returning to union varying where
		window with within without`) {
		all[word] = keyword{text: word, class: all[word].class, needsAs: true}
	}
	return all
}()

// wordSet makes a set of the words of a text.
func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// QuoteIdent returns name as SQL, in double quotes only if it needs them.
func QuoteIdent(name string) string {
	plain := name != "" && !isDigit(name[0]) && keywords[name].class == anyName &&
		!strings.ContainsFunc(name, func(r rune) bool { return r != '_' && (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	if plain {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}
