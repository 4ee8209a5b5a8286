package jsontext

import (
	"slices"
	"strconv"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Assign puts value at a path in a jsonb value, as assignment to subscripts does. It
// makes the containers that the path lacks, and pads an array with nulls.
func Assign(text string, path []string, value string) (string, error) {
	if len(path) > MaxDepth {
		return "", sqlerr.New(sqlerr.StatementTooComplex, "a JSON value cannot be nested more than %d levels deep", MaxDepth)
	}
	assigned, err := assign(text, path, value)
	if err != nil {
		return "", err
	}
	return Normalize(assigned)
}

// assign takes "" for a part that does not exist yet.
func assign(text string, path []string, value string) (string, error) {
	if len(path) == 0 {
		return value, nil
	}
	index, notIndex := strconv.ParseInt(path[0], 10, 32)
	switch {
	case text == "" && notIndex == nil:
		return assignElement(nil, int(index), path[1:], value)
	case text == "":
		return assign("{}", path, value)
	case KindOf(text) == Object:
		member, err := assign(Field(text, path[0]), path[1:], value)
		if err != nil {
			return "", err
		}
		return change{ReplaceOrAdd, member}.inObject(text, path[:1])
	case KindOf(text) != Array:
		return "", sqlerr.New(sqlerr.InvalidParameterValue, "a JSON %s has no part %q to assign", KindOf(text), path[0])
	case notIndex != nil:
		return "", sqlerr.New(sqlerr.InvalidTextRepresentation, "%q is not an index into a JSON array", path[0])
	}
	return assignElement(slices.Collect(Elements(text)), int(index), path[1:], value)
}

func assignElement(elements []string, index int, rest []string, value string) (_ string, err error) {
	const mostPadding = 1 << 16
	switch {
	case index < -len(elements):
		return "", sqlerr.New(sqlerr.InvalidParameterValue, "index %d is before the start of the JSON array", index)
	case index-len(elements) > mostPadding:
		return "", sqlerr.New(sqlerr.ProgramLimitExceeded, "index %d is more than %d past the end of the JSON array", index, mostPadding)
	case index < 0:
		index += len(elements)
	case index >= len(elements):
		elements = append(append(elements, slices.Repeat([]string{"null"}, index-len(elements))...), "")
	}
	elements[index], err = assign(elements[index], rest, value)
	return join(Array, elements), err
}
