package parser

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
)

// This file has the types of MySQL's columns that are held in a wider one, with a check.

// narrowBits gives the widths of the integers, but for the widest.
var narrowBits = map[string]int{"bool": 8, "boolean": 8, "tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "integer": 32}

func (p *parser) mysqlColumnType(column *ast.ColumnDef, all *constraints) {
	word, start, size := p.tok.key, p.tok.start, 1
	if n, err := strconv.Atoi(p.third().text); err == nil && p.ahead.key == "(" {
		size = n
	}
	column.Type = p.typeName()
	text, bounds := strings.ToLower(p.textFrom(start)), ""
	unsigned := p.acceptOne("signed", "unsigned") == "unsigned"
	switch bits := narrowBits[word]; {
	case p.at("zerofill"):
		p.refuse("ZEROFILL")
	case column.Type.Array:
	case word == "enum":
		list := "(" + strings.Join(parenList(p, func() string {
			from := p.tok.start
			p.stringConstant()
			return p.textFrom(from)
		}), ",") + ")"
		text, bounds = word+list, "IN "+list
	case unsigned && bits > 0:
		bounds = fmt.Sprintf("BETWEEN 0 AND %d", int64(1)<<bits-1)
	case unsigned:
		bounds = ">= 0"
	case bits%16 != 0:
		bounds = fmt.Sprintf("BETWEEN %d AND %d", -1<<(bits-1), 1<<(bits-1)-1)
	case word == "bit" && size < 63:
		bounds = fmt.Sprintf("BETWEEN 0 AND %d", int64(1)<<max(size, 1)-1)
	case word == "year": // One of two digits would have to be given a century.
		p.checkType(column, all, "$ = 0 OR $ BETWEEN 1901 AND 2155", "")
	case word == "binary": // A shorter value would have to be padded.
		p.checkType(column, all, "octet_length($) = ", strconv.Itoa(size))
	case word == "varbinary":
		p.checkType(column, all, "octet_length($) <= ", strconv.Itoa(size))
	case mysqlTypes[word] == "":
		return
	}
	if bounds != "" {
		p.checkType(column, all, "$ ", bounds)
	}
	if unsigned {
		text += " unsigned"
	}
	column.Attributes.Declared = declaredType(text)
}

// checkType adds a check whose condition starts with a pattern, in which $ stands for the column.
func (p *parser) checkType(column *ast.ColumnDef, all *constraints, pattern, rest string) {
	name := "`" + strings.ReplaceAll(column.Name.Name, "`", "``") + "`"
	text := Enclose(p.dialect, strings.ReplaceAll(pattern, "$", name)+rest)
	e, err := ParseExpr(text)
	if err != nil {
		p.invalid(column.Type.Pos, "the type of column %q is not valid", column.Name.Name)
	}
	all.checks = append(all.checks, ast.CheckDef{Condition: ast.StoredExpr{Expr: e, Text: text}, OfType: true})
}

func declaredType(text string) *ast.DeclaredType {
	declared := &ast.DeclaredType{Text: text}
	for l, t := (lexer{dialect: dialect.MySQL, text: text}), new(token); l.offset < len(text) && t.err == nil; {
		if l.scan(t); t.kind == stringToken {
			declared.Choices = append(declared.Choices, t.text)
		}
	}
	return declared
}
