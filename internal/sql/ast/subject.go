package ast

import (
	"cmp"
	"slices"
	"strings"
)

// Subject names, as written, what a definition is about. It is empty if that has no name, and
// changes is false of a statement that only maintains tables or makes a temporary one.
func Subject(d Definition) (subject string, changes bool) {
	switch s := d.(type) {
	case *Analyze, *Vacuum:
		return "", false
	case *CreateTable:
		return spell(s.Name), !s.Temporary
	case *DefineRole:
		return spellRoles(s.Name), true
	case *DropRole:
		return spellRoles(s.Names...), true
	case *GrantRole:
		return spellRoles(s.Roles...), true
	case *ReassignOwned:
		return spellRoles(s.Roles...), true
	case ComputeDefinition:
		return s.Target().spell(), true
	case *DefineWorkload:
		return s.Name.Name, true
	case *CreateDatabase:
		return s.Name.Name, true
	case *Comment:
		if s.Kind == ComputeProfileObject {
			return strings.Join(append(slices.Clone(s.Name.Parts), s.Part.Name), "."), true
		}
	case *CreateSchema:
		return s.Name.Name, true
	}
	return spell(objectsOf(d)...), true
}

// ChangesAccess reports whether a definition is about roles, privileges, owners or policies.
func ChangesAccess(d Definition) bool {
	switch s := d.(type) {
	case AccessControl, *DefinePolicy, *DropPolicy, *ReassignOwned, *DefineServer, *CreateAuthorization:
		return true
	case *Alter:
		for _, action := range s.Actions {
			switch action.(type) {
			case *SetOwner, *SetRowSecurity:
				return true
			}
		}
	}
	return false
}

func objectsOf(d Definition) []Name {
	var one Name
	switch s := d.(type) {
	case *Drop:
		return s.Names
	case *Truncate:
		return s.Tables
	case *Grant:
		return s.Objects
	case *Alter:
		one = s.Name
	case *Comment:
		one = s.Name
	case *CreateView:
		one = s.Name
	case *Refresh:
		one = s.Name
	case *CreateForeignTable:
		one = s.Name
	case *CreateSequence:
		one = s.Name
	case *CreateAuthorization:
		one = s.Name
	case *DefineServer:
		one = s.Name
	case *DefineStream:
		one = s.Name
	case *CreateMacro:
		one = s.Name
	case *CreateFunction:
		one = s.Name
	case *CreateJoinIndex:
		one = s.Name
	case *Reindex:
		one = s.Name
	case *CreateIndex:
		one = s.Table
	case *DropIndexOn:
		one = s.Table
	case *DefinePolicy:
		one = s.Table
	case *DropPolicy:
		one = s.Table
	case *Restore:
		one = s.Table
	case *DefineDatalake:
		one = s.Name
	case *DatalakeDatabase:
		one = s.Name
	case *Undrop:
		one = s.Table
	}
	return []Name{one}
}

func spell(names ...Name) string {
	spelled := make([]string, len(names))
	for i, name := range names {
		spelled[i] = strings.Join(name.Parts, ".")
	}
	return strings.Join(spelled, ", ")
}

func spellRoles(roles ...RoleName) string {
	spelled := make([]string, len(roles))
	for i, role := range roles {
		spelled[i] = cmp.Or(role.Name, role.Special)
	}
	return strings.Join(spelled, ", ")
}
