package function

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// The entries behind the columns of a sequence that is read as a table. Each takes its id.
const (
	SequenceValue  = "sequence value"
	SequenceCalled = "sequence called"
)

type sequenceBody func(s types.Sequences, id uint64, rest []types.Value) (types.Value, error)

// The binder replaces a name that it knows by an id, so each function has a form for either.
func init() {
	next := func(s types.Sequences, id uint64, _ []types.Value) (types.Value, error) { return integerOr(s.Next(id)) }
	current := func(s types.Sequences, id uint64, _ []types.Value) (types.Value, error) {
		return integerOr(s.Current(id))
	}
	set := func(s types.Sequences, id uint64, rest []types.Value) (types.Value, error) {
		return rest[0], s.Set(id, rest[0].Int(), len(rest) == 1 || rest[1].Bool())
	}
	both := func(signature string, body sequenceBody) {
		name, _, _ := strings.Cut(signature, "(")
		define(signature, "int8").hidden().byID(body)
		define(signature, "text").volatile().connected(func(s types.Sequences, args []types.Value) (types.Value, error) {
			id, err := s.Find(args[0].Str(), name)
			if err != nil {
				return types.Null, err
			}
			return body(s, id, args[1:])
		})
	}
	both("nextval(%s) int8", next)
	both("currval(%s) int8", current)
	both("setval(%s, int8) int8", set)
	both("setval(%s, int8, bool) int8", set)

	define("lastval() int8").volatile().connected(func(s types.Sequences, _ []types.Value) (types.Value, error) { return integerOr(s.Last()) })
	define(SequenceValue + "(int8) int8").hidden().byID(func(s types.Sequences, id uint64, _ []types.Value) (types.Value, error) {
		value, _, err := s.Position(id)
		return types.NewInt(value), err
	})
	define(SequenceCalled + "(int8) bool").hidden().byID(func(s types.Sequences, id uint64, _ []types.Value) (types.Value, error) {
		_, called, err := s.Position(id)
		return types.NewBool(called), err
	})
}

func integerOr(n int64, err error) (types.Value, error) { return types.NewInt(n), err }

func (e entry) byID(body sequenceBody) {
	e.volatile().connected(func(s types.Sequences, args []types.Value) (types.Value, error) {
		return body(s, uint64(args[0].Int()), args[1:])
	})
}

// connected sets a Go body that needs the connection's sequences.
func (e entry) connected(body func(s types.Sequences, args []types.Value) (types.Value, error)) {
	e.OnCoordinator = true
	e.does(func(env *types.Env, args []types.Value) (types.Value, error) {
		if env.Sequences == nil {
			return types.Null, sqlerr.Unsupported("function %s here", e.Name)
		}
		return body(env.Sequences, args)
	})
}
