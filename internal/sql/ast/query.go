package ast

// Query is a SELECT, VALUES or set operation with the clauses that apply to all of it.
// TABLE t is SELECT * FROM t.
type Query struct {
	Pos
	With          *With
	Body          QueryBody
	OrderBy       []OrderItem
	Limit, Offset Expr
	WithTies      bool
	Percent       bool // Limit is a percentage of the rows.
	Locks         []RowLock
	Temporal      *Temporal  // Nil if it has no qualifier of its own.
	Enclosure     *Enclosure // Nil if it is in the dialect of the text around it.
}

// With is a WITH clause.
type With struct {
	Recursive bool
	Tables    []CommonTable
}

// CommonTable is one entry of a WITH clause.
type CommonTable struct {
	Name         Ident
	Columns      []Ident
	Query        *Query
	Change       Statement // INSERT, UPDATE, DELETE or MERGE, in place of Query.
	Materialized *bool     // Nil if unstated.
}

// QueryBody is a [Select], [Values], [SetOp] or parenthesised [Query].
type QueryBody interface {
	Node
	queryBody()
}

type (
	// Select is one SELECT block.
	Select struct {
		Pos
		Distinct        bool
		DistinctOn      []Expr
		Items           []SelectItem
		From            []TableExpr
		Where           Expr
		GroupBy         []GroupItem
		GroupByDistinct bool
		GroupByTime     *TimeGrouping
		Having          Expr
		Windows         []NamedWindow
		Qualify         Expr
		Sample          *RowSample
		Normalize       *Normalize
		Expand          *Expand
	}
	// Values is a VALUES list.
	Values struct {
		Pos
		Rows [][]Expr
	}
	// SetOp combines two queries; Op is "union", "intersect" or "except".
	SetOp struct {
		Pos
		Op          string
		All         bool
		Left, Right QueryBody
	}
)

// SelectItem is an entry of a select list or of RETURNING.
type SelectItem struct {
	Expr  Expr
	Alias string
	// Spelled is a quoted Alias as it was written, if its dialect has folded it.
	Spelled string
}

// NamedWindow is an entry of the WINDOW clause.
type NamedWindow struct {
	Name   Ident
	Window *Window
}

// GroupKind is the form of a GROUP BY entry.
type GroupKind uint8

// The forms of a GROUP BY entry.
const (
	GroupExprs GroupKind = iota // One expression, a parenthesised list, or ().
	GroupRollup
	GroupCube
	GroupSets
)

// GroupItem is a GROUP BY entry: Exprs for [GroupExprs], and Items for the other forms.
type GroupItem struct {
	Pos
	Kind  GroupKind
	Exprs []Expr
	Items []GroupItem
}

// TableExpr is an entry of FROM.
type TableExpr interface {
	Node
	tableExpr()
}

// Alias renames a table and its leading columns. Its Name is empty if there is none.
type Alias struct {
	Name    string
	Columns []Ident
}

// AsOf picks a past state of a table by one of its two fields.
type AsOf struct {
	Pos
	Version, Timestamp Expr
}

// JoinKind is the kind of a join.
type JoinKind uint8

// The kinds of join.
const (
	InnerJoin JoinKind = iota // A cross join if it has no condition.
	LeftJoin
	RightJoin
	FullJoin
)

type (
	// TableRef names a table, view or common table.
	TableRef struct {
		Name
		Server    string // That of t@server.
		AsOf      *AsOf
		Partition *PartitionRef // Only in FROM.
		Alias     Alias
		Sample    *Sample // Only in FROM.
		// Temporal is the table's own qualifier in FROM, and the statement's for the table that it changes.
		Temporal *Temporal
		Only     bool // Only in FROM.
	}
	// Sample is TABLESAMPLE.
	Sample struct {
		Pos
		Method  string
		Percent Expr
	}
	// DerivedTable is a subquery in FROM.
	DerivedTable struct {
		Pos
		Query   *Query
		Lateral bool
		Alias   Alias
	}
	// TableFunction is a function in FROM.
	TableFunction struct {
		Pos
		Call       *Call
		Beside     []*Call // The further calls of ROWS FROM.
		Ordinality bool
		Alias      Alias
		Types      []TypeName // Nil, or one for each of the alias's columns.
	}
	// Join joins two table expressions. Only a parenthesised one has an Alias.
	Join struct {
		Pos
		Kind        JoinKind
		Left, Right TableExpr
		On          Expr
		Using       []Ident
		Natural     bool
		Alias       Alias
	}
)

func (*Select) queryBody() {}
func (*Values) queryBody() {}
func (*SetOp) queryBody()  {}
func (*Query) queryBody()  {}

func (*TableRef) tableExpr()      {}
func (*DerivedTable) tableExpr()  {}
func (*TableFunction) tableExpr() {}
func (*Join) tableExpr()          {}

// OneTable returns the block and the table of a query that is a plain selection from one relation. Otherwise it names what is in the way.
func (q *Query) OneTable() (_ *Select, _ *TableRef, obstacle string) {
	s, ok := q.Body.(*Select)
	if !ok {
		return nil, nil, "a set operation or VALUES"
	}
	switch _, countsRows := s.Where.(*Selection); {
	case q.With != nil:
		return nil, nil, "WITH"
	case q.Limit != nil || q.Offset != nil:
		return nil, nil, "LIMIT or OFFSET"
	case q.Temporal != nil || s.Normalize != nil || s.Expand != nil:
		return nil, nil, "a temporal qualifier, NORMALIZE or EXPAND ON"
	case s.Distinct || s.DistinctOn != nil:
		return nil, nil, "DISTINCT"
	case s.GroupBy != nil || s.Having != nil || s.Qualify != nil:
		return nil, nil, "GROUP BY, HAVING or QUALIFY"
	case s.Sample != nil:
		return nil, nil, "SAMPLE"
	case countsRows:
		return nil, nil, "ROWNUM"
	case len(s.From) == 1:
		if ref, ok := s.From[0].(*TableRef); ok && ref.Sample != nil {
			return nil, nil, "TABLESAMPLE"
		} else if ok && ref.AsOf == nil && ref.Partition == nil && ref.Temporal == nil {
			return s, ref, ""
		}
	}
	return nil, nil, "anything but one table or view in FROM"
}
