package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// mysqlIntegers maps each integer type to those that hold it, signed and unsigned.
var mysqlIntegers = map[string][2]string{
	"bool": {"int2", "int2"}, "boolean": {"int2", "int2"}, "year": {"int2", "int2"}, "bit": {"int8", "int8"},
	"tinyint": {"int2", "int2"}, "smallint": {"int2", "int4"}, "mediumint": {"int4", "int4"},
	"int": {"int4", "int8"}, "integer": {"int4", "int8"}, "bigint": {"int8", "int8"},
}

// mysqlTypes maps the names whose modifiers bound nothing here.
var mysqlTypes = map[string]string{
	"tinytext": "text", "text": "text", "mediumtext": "text", "longtext": "text", "json": "jsonb",
	"tinyblob": "bytea", "blob": "bytea", "mediumblob": "bytea", "longblob": "bytea", "binary": "bytea", "varbinary": "bytea",
}

func (p *parser) mysqlType() ast.TypeName {
	t, word := ast.TypeName{Pos: p.tok.pos}, p.tok.key
	switch word {
	case "datetime", "timestamp", "time":
		if p.ahead.key == "with" || p.ahead.key == "without" {
			return t
		}
		p.next()
		if t.Name, t.Modifiers = strings.Replace(word, "datetime", "timestamp", 1), p.typeModifiers(); t.Modifiers == nil && p.tok.kind != stringToken {
			t.Modifiers = []int{0}
		}
	case "decimal", "dec", "numeric", "fixed":
		p.next()
		if t.Name, t.Modifiers = "numeric", p.typeModifiers(); t.Modifiers == nil {
			t.Modifiers = []int{10}
		}
	case "float", "double", "real":
		p.next()
		p.accept("precision")
		const singleBits = 24
		switch digits := p.typeModifiers(); {
		case len(digits) == 2: // It rounds to that many places.
			t.Name, t.Modifiers = "numeric", digits
		case word == "float" && (digits == nil || digits[0] <= singleBits):
			t.Name = "float4"
		default:
			t.Name = "float8"
		}
	case "nvarchar":
		p.next()
		t.Name, t.Modifiers = "varchar", p.typeModifiers()
	case "enum": // Its values follow, as an attribute of the column.
		p.next()
		t.Name = "varchar"
	case "set":
		p.refuse("the type SET")
	default:
		held, isInteger := mysqlIntegers[word]
		if t.Name = mysqlTypes[word]; isInteger || t.Name != "" {
			p.next()
			p.typeModifiers()
		}
		if isInteger && p.at("unsigned") {
			t.Name = held[1]
		} else if isInteger {
			t.Name = held[0]
		}
	}
	return t
}

func (p *parser) mysqlColumnAttribute(column *ast.ColumnDef, all *constraints) bool {
	switch pos := p.tok.pos; {
	case p.accept("visible"):
	case p.accept("auto_increment"):
		column.Identity = &ast.Identity{Pos: pos}
	case p.accept("comment"):
		p.stringConstant()
	case p.acceptPhrase("character", "set"), p.accept("charset"):
		p.optionValue()
	case p.accept("collate"):
		collateString(&column.Type, p.optionValue())
	case p.accept("binary"):
		collateString(&column.Type, "_bin")
	case p.acceptPhrase("unique", "key"):
		all.keys = append(all.keys, ast.KeyDef{Pos: pos, Kind: "unique", Unique: true, Keys: columnKeys([]ast.Ident{column.Name})})
	case p.acceptPhrase("on", "update"):
		if p.expectOne("current_timestamp", "now", "localtimestamp"); p.at("(") {
			p.skipParentheses()
		}
		if column.Attributes.Touched = true; column.Type.Name != "timestamp" {
			p.invalid(pos, "ON UPDATE is for a DATETIME or a TIMESTAMP")
		}
	case p.acceptPhrase("as", "("):
		column.Generated = p.storedExpr(orLevel)
		p.expect(")")
		p.acceptOne("stored", "virtual", "persistent")
	default:
		return false
	}
	return true
}

// mysqlCollation returns the collation that tells letter case apart if one of MySQL's does. Any other name is left as it is.
func mysqlCollation(name string) string {
	switch name = strings.ToLower(name); {
	case strings.HasSuffix(name, "_ci"):
		return types.CaseBlind.String()
	case name == "binary", name == "c", strings.HasSuffix(name, "_0900_bin"), strings.HasSuffix(name, "_0900_as_cs"):
		return types.Bytewise.String()
	case strings.HasSuffix(name, "_bin"), strings.HasSuffix(name, "_cs"):
		return types.PadSpace.String()
	}
	return name
}

// collateString leaves alone a type that is no string, or that has its collation.
func collateString(t *ast.TypeName, name string) {
	if t.Collation == "" && (t.Name == "varchar" || t.Name == "bpchar" || t.Name == "text") {
		t.Collation = mysqlCollation(name)
	}
}

// indexName makes unique in its schema a name that need only be unique in its table.
func indexName(table ast.Name, name string) string {
	if name == "" {
		return ""
	}
	return truncate(table.Last()+"_"+name, maxNameBytes)
}

// mysqlKey parses a key or an index among a table's columns.
func (p *parser) mysqlKey(table ast.Name, all *constraints) bool {
	if !p.isMySQL() {
		return false
	}
	key, name := ast.KeyDef{Pos: p.tok.pos}, ""
	if p.at("constraint") && (p.third().key == "unique" || p.third().key == "primary") {
		name = p.constraintName().Name
	}
	switch {
	case p.acceptPhrase("primary", "key"):
		key.Kind, key.Unique = "primary key", true
	case p.accept("unique"):
		key.Kind, key.Unique = "unique", true
		p.acceptOne("key", "index")
	case p.at("fulltext"), p.at("spatial"):
		p.refuse("a " + strings.ToUpper(p.tok.key) + " index")
	case p.acceptOne("key", "index") == "":
		return false
	}
	if own := p.indexNameAndMethod(); own != "" {
		name = own
	}
	key.Name = indexName(table, name)
	all.keys = append(all.keys, p.mysqlKeyParts(key))
	return true
}

func (p *parser) indexNameAndMethod() (name string) {
	if p.tok.isName() {
		name = p.take()
	}
	if p.accept("using") {
		p.expectOne("btree", "hash")
	}
	return name
}

func (p *parser) mysqlKeyParts(key ast.KeyDef) ast.KeyDef {
	key.Keys = parenList(p, func() ast.IndexKey {
		if p.at("(") {
			return p.indexKey()
		}
		part := ast.IndexKey{Pos: p.tok.pos, Column: p.ident()}
		if p.typeModifiers() != nil && key.Unique {
			p.refuseAt(part.Pos, "a unique key on the start of a column")
		}
		part.Descending = p.acceptOne("asc", "desc") == "desc" && key.Kind == ""
		part.NullsFirst = part.Descending
		return part
	})
	for p.acceptOne("using", "comment") != "" {
		p.optionValue()
	}
	p.accept("visible")
	return key
}

var mysqlTableOptions = wordSet(`engine charset comment row_format key_block_size pack_keys max_rows min_rows avg_row_length
	delay_key_write stats_persistent stats_auto_recalc stats_sample_pages page_checksum transactional`)

func (p *parser) mysqlTableOption(s *ast.CreateTable) bool {
	value := func() string {
		p.accept("=")
		return p.optionValue()
	}
	switch p.accept("default"); {
	case p.acceptPhrase("character", "set"):
		value()
	case mysqlTableOptions[p.tok.key]:
		p.next()
		value()
	case p.accept("collate"):
		name := value()
		for i := range s.Columns {
			collateString(&s.Columns[i].Type, name)
		}
	case p.accept("auto_increment"):
		p.accept("=")
		start := p.bigint()
		for _, column := range s.Columns {
			if column.Identity != nil && *start > 0 {
				column.Identity.Options.Restart, column.Identity.Options.RestartWith = true, start
			}
		}
	case p.accept("like"):
		s.Like = &ast.LikeTable{
			Name: p.name(), Defaults: true, Constraints: true, Indexes: true, Identity: true, Generated: true,
			Distribution: true, Partitions: true, Storage: true,
		}
	case p.at("select") && s.Query == nil:
		s.Query = p.query()
	default:
		return false
	}
	return true
}

func (p *parser) mysqlActions(table ast.Name) []ast.AlterAction {
	var all constraints
	switch {
	case p.acceptPhrase("disable", "keys"), p.acceptPhrase("enable", "keys"), p.at("engine") && p.mysqlTableOption(nil),
		p.at("comment") && p.mysqlTableOption(nil):
		return []ast.AlterAction{&ast.Tune{}}
	case p.at("add") && !p.atPartitionAction():
		if p.next(); p.mysqlKey(table, &all) {
			return []ast.AlterAction{&ast.AddKey{Key: all.keys[0]}}
		} else if p.at("(") {
			return parenList(p, p.addAction)
		}
		defer p.refusePlace()
		return []ast.AlterAction{p.addAction()}
	case p.acceptPhrase("drop", "foreign", "key"), p.acceptPhrase("drop", "check"):
		return []ast.AlterAction{&ast.DropConstraint{Name: p.ident()}}
	case p.atPair("drop", "index"), p.atPair("drop", "key"):
		p.refuse("DROP INDEX among other changes")
	case p.acceptPhrase("convert", "to"):
		p.refuse("CONVERT TO CHARACTER SET")
	case p.at("auto_increment"):
		p.refuse("AUTO_INCREMENT in ALTER TABLE")
	case p.at("change"), p.at("modify") && p.ahead.key != "primary":
		return p.redefinedColumn()
	}
	return nil
}

func (p *parser) refusePlace() {
	if p.at("first") || p.at("after") {
		p.refuse("choosing a column's place")
	}
}

// redefinedColumn parses MODIFY and CHANGE, which state the whole of a column again.
func (p *parser) redefinedColumn() (actions []ast.AlterAction) {
	renames := p.take() == "change"
	p.accept("column")
	var old ast.Ident
	if renames {
		old = p.ident()
	}
	var all constraints
	c := p.columnDef(&all)
	if p.refusePlace(); c.Generated != nil || all.keys != nil || all.foreignKeys != nil {
		p.refuseAt(c.Name.Pos, "a key or a generated value in MODIFY or CHANGE")
	}
	if renames && old.Name != c.Name.Name {
		actions = append(actions, &ast.RenameColumn{Column: old, To: c.Name})
	}
	actions = append(actions, &ast.Redeclare{Column: c})
	for _, check := range all.checks {
		actions = append(actions, &ast.AddCheck{Check: check})
	}
	return actions
}
