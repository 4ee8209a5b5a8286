package ast

// The kinds of object that hold rules of workload management.
const (
	WorkloadObject     ObjectKind = "workload"
	ResourcePoolObject ObjectKind = "resource pool"
	ExceptRuleObject   ObjectKind = "except rule"
)

// DefineWorkload makes, changes or removes a workload, a resource pool or an except rule.
// An option of a workload has its values in List, or is Bare if it is NULL.
type DefineWorkload struct {
	ddl
	Pos
	Kind         ObjectKind
	Name         Ident
	Create, Drop bool
	Conditional  bool // IF NOT EXISTS or, without Create, IF EXISTS.
	Options      []Option
}

// Objects returns the names of the objects that a definition is about, if they lie in schemas.
func Objects(d Definition) []Name {
	switch s := d.(type) {
	case *Analyze:
		return s.Tables
	case *Vacuum:
		return s.Tables
	}
	return objectsOf(d)
}
