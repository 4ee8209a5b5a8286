package procedure

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// step runs a statement. Besides errors it returns a [*jump] or a [*raised] on its way out.
type step func(*activation) error

// compiler makes a program's steps.
type compiler struct {
	*Program
	catalog Catalog
	surroundings
}

// surroundings is what is in force at a place in the routine.
type surroundings struct {
	names    *scope
	label    string // Of the block that declarations now belong to.
	first    *scope // The names from before that block.
	exits    *exit
	handlers *handlerScope
}

// enter starts a block or a loop, which lasts until its result is called.
func (c *compiler) enter(label string) (leave func()) {
	outer := c.surroundings
	c.label, c.first = label, c.names
	return func() { c.surroundings = outer }
}

// mistake is the panic by which compiling gives up.
type mistake struct{ err *sqlerr.Error }

func mistakeAt(at ast.Node, code sqlerr.Code, format string, args ...any) mistake {
	return mistake{sqlerr.New(code, format, args...).At(at.Position())}
}

func unsupported(at ast.Node, format string, args ...any) mistake {
	return mistake{sqlerr.Unsupported(format, args...).At(at.Position())}
}

// kind is a sort of name. Each has a namespace of its own.
type kind string

const (
	variableKind  kind = "variable"
	cursorKind    kind = "cursor"
	conditionKind kind = "condition"
)

// declaration is what a name means.
type declaration struct {
	kind kind
	name string
	slot int // Among the variables or the cursors.

	of                types.Type // Unknown if it takes that of its value.
	record            bool
	shape             *shape // A record's, if its fields are declared.
	constant, notNull bool

	cursor *cursorQuery // Nil if OPEN gives the query.
	state  sqlerr.Code  // A condition's, if it has one.
}

// scope is a name, and all that were declared before it.
type scope struct {
	outer       *scope
	label, name string
	*declaration
}

func (s *scope) find(k kind, name string) *declaration {
	for ; s != nil; s = s.outer {
		if s.kind == k && s.name == name {
			return s.declaration
		}
	}
	return nil
}

// resolve finds a variable by a name of the form [label.]variable[.field].
func (s *scope) resolve(parts []string) (_ *declaration, field string) {
	for ; s != nil; s = s.outer {
		for _, rest := range [...][]string{parts, parts[1:]} {
			switch labeled := len(rest) < len(parts); {
			case s.kind != variableKind || len(rest) == 0 || rest[0] != s.name || labeled && parts[0] != s.label:
			case len(rest) == 1:
				return s.declaration, ""
			case len(rest) == 2 && s.record:
				return s.declaration, rest[1]
			}
		}
	}
	return nil, ""
}

func (c *compiler) alias(name string, d *declaration) {
	c.names = &scope{outer: c.names, label: c.label, name: name, declaration: d}
}

func (c *compiler) variable(name string, t types.Type) *declaration {
	d := &declaration{kind: variableKind, name: name, slot: c.slots, of: t}
	c.slots++
	c.alias(name, d)
	return d
}

// needNew refuses a name that its block has declared already.
func (c *compiler) needNew(k kind, name ast.Ident) {
	for s := c.names; s != c.first; s = s.outer {
		if s.kind == k && s.name == name.Name {
			panic(mistakeAt(name, sqlerr.SyntaxError, "%s %q is declared twice", k, name.Name))
		}
	}
}

func (c *compiler) table(name []string) (*schema.Relation, error) {
	found, err := c.catalog.Table(name)
	c.tables = append(c.tables, tableUse{name, found})
	return found, err
}

// typeOf returns a declaration that has only what a variable's type decides.
func (c *compiler) typeOf(s *ast.DeclareVariable) declaration {
	name := strings.Split(s.Type.Name, ".")
	switch {
	case s.Type.OfColumn:
		d := c.typeLike(name, s.Type)
		if s.Type.Array && d.record {
			panic(unsupported(s.Type, "an array of rows"))
		} else if s.Type.Array {
			d.of = d.of.ArrayOf()
		}
		return d
	case s.Type.Name == "record" && !s.Type.Array && !c.isSPL():
		return declaration{record: true}
	}
	t, err := c.catalog.Type(s.Type)
	if err == nil && !s.RowOf {
		return declaration{of: t}
	}
	table, missing := c.table(name)
	if missing == nil && !s.Type.Array && !c.isSPL() {
		return declaration{record: true, shape: shapeOf(table)}
	}
	if s.RowOf && missing != nil {
		err = missing
	} else if err == nil {
		err = sqlerr.Unsupported("an array of rows")
	}
	panic(mistake{sqlerr.From(err).At(s.Type.Position())})
}

// typeLike resolves name%TYPE.
func (c *compiler) typeLike(name []string, at ast.Node) declaration {
	last := len(name) - 1
	var columns *shape
	switch d, field := c.names.resolve(name); {
	case d != nil && field == "":
		return declaration{of: d.of, record: d.record, shape: d.shape}
	case d != nil && d.shape != nil:
		columns = d.shape
	case d != nil || last == 0:
		panic(mistakeAt(at, sqlerr.UndefinedObject, "there is no variable named %q whose type is known", strings.Join(name, ".")))
	default:
		table, err := c.table(name[:last])
		if err != nil {
			panic(mistake{sqlerr.From(err).At(at.Position())})
		}
		columns = shapeOf(table)
	}
	place := slices.Index(columns.names, name[last])
	if place < 0 {
		panic(mistakeAt(at, sqlerr.UndefinedColumn, "%q has no column named %q", name[last-1], name[last]))
	}
	return declaration{of: columns.declared[place]}
}

// declareVariables returns the variables, and a step that gives them their first values.
func (c *compiler) declareVariables(s *ast.DeclareVariable) (declared []*declaration, _ step) {
	like := c.typeOf(s)
	before := c.names
	var steps []step
	for _, name := range s.Names {
		c.needNew(variableKind, name)
		d := c.variable(name.Name, like.of)
		d.record, d.shape, d.constant, d.notNull = like.record, like.shape, s.Constant, s.NotNull
		declared, steps = append(declared, d), append(steps, func(a *activation) error {
			a.variables[d.slot].reset(d)
			return nil
		})
		if s.Default != nil { // It cannot read the variable itself.
			after := c.names
			c.names = before
			steps, c.names = append(steps, c.assignment(&target{declaration: d}, s.Default)), after
		}
	}
	return declared, sequence(steps)
}

// declare returns nil if the declaration has nothing to do when its block starts.
func (c *compiler) declare(s ast.Step) step {
	switch s := s.(type) {
	case *ast.DeclareVariable:
		if s.Type.Name == "refcursor" && !s.Type.Array {
			if s.Default != nil {
				panic(unsupported(s.Default, "a name for a cursor"))
			}
			c.declareCursor(s.Names[0], nil)
			return nil
		}
		_, start := c.declareVariables(s)
		return start
	case *ast.DeclareAlias:
		d, field := c.names.resolve(s.For.Parts)
		if d == nil || field != "" {
			panic(mistakeAt(s.For, sqlerr.UndefinedObject, "there is no variable named %q", strings.Join(s.For.Parts, ".")))
		}
		c.alias(s.Name, d)
	case *ast.DeclareCondition:
		c.needNew(conditionKind, s.Ident)
		c.alias(s.Name, &declaration{kind: conditionKind, name: s.Name, state: sqlerr.Code(s.State)})
	case *ast.DeclareCursor:
		c.declareCursor(s.Ident, c.cursorQuery(s))
	}
	return nil
}

func sequence(steps []step) step {
	return func(a *activation) error {
		for _, s := range steps {
			if err := s(a); err != nil {
				return err
			}
		}
		return nil
	}
}
