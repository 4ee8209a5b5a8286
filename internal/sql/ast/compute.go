package ast

// ComputeDefinition is a statement about a compute group or its profiles.
type ComputeDefinition interface {
	Definition
	Target() ComputeTarget
}

// ComputeTarget is a compute group or, if Profile is set, one of its profiles. Without Group, it is one of the session's group.
type ComputeTarget struct{ Group, Profile *Ident }

// Target returns t, for the statements that embed it.
func (t ComputeTarget) Target() ComputeTarget { return t }

// Kind says which of the two it is.
func (t ComputeTarget) Kind() ObjectKind {
	if t.Profile != nil {
		return ComputeProfileObject
	}
	return ComputeGroupObject
}

func (t ComputeTarget) spell() string {
	switch {
	case t.Profile == nil:
		return t.Group.Name
	case t.Group == nil:
		return t.Profile.Name
	}
	return t.Group.Name + "." + t.Profile.Name
}

type (
	// DefineCompute makes a group or a profile, or changes the options that it states.
	// INSTANCE and INSTANCE TYPE are the options "instance" and "instance_type". One that is NULL is Bare.
	DefineCompute struct {
		ddl
		Pos
		ComputeTarget
		Create      bool
		Conditional bool // IF NOT EXISTS or, without Create, IF EXISTS.
		Options     []Option
	}
	// DropCompute removes a group or a profile.
	DropCompute struct {
		ddl
		Pos
		ComputeTarget
		IfExists bool
	}
	// SuspendCompute suspends or resumes a profile, or every profile of a group.
	SuspendCompute struct {
		ddl
		Pos
		ComputeTarget
		Resume bool
	}
)
