package delta

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const (
	mappingProperty = "delta.columnMapping.mode"
	// maxFieldID keeps a table's ids clear of those that scans reserve.
	maxFieldID = 2_000_000_000
	maxDepth   = 64
)

// field is a column or a struct's member, as a schema has it.
type field struct {
	Name     string
	Type     dataType
	Nullable bool
	Metadata map[string]any
}

// dataType is a primitive, or a struct, an array or a map. Parts has an array's element, or a map's key and value.
type dataType struct {
	Name          string
	Fields, Parts []*field
}

func (t *dataType) members() []*field { return slices.Concat(t.Fields, t.Parts) }

// parseType converts decoded JSON.
func parseType(value any, depth int) (t dataType, err error) {
	object, nested := value.(map[string]any)
	if nested {
		value = object["type"]
	}
	if t.Name, _ = value.(string); t.Name == "" || depth > maxDepth {
		return t, errors.New("a type has no name, or is nested too deeply")
	} else if t.Name == "udt" {
		return parseType(object["sqlType"], depth+1)
	}
	for _, key := range map[string][]string{"array": {"elementType"}, "map": {"keyType", "valueType"}}[t.Name] {
		part := &field{}
		if part.Type, err = parseType(object[key], depth+1); err != nil {
			return t, err
		}
		t.Parts = append(t.Parts, part)
	}
	members, _ := object["fields"].([]any)
	for _, member := range members {
		stated, _ := member.(map[string]any)
		f := &field{Nullable: stated["nullable"] != false}
		f.Name, _ = stated["name"].(string)
		f.Metadata, _ = stated["metadata"].(map[string]any)
		if f.Type, err = parseType(stated["type"], depth+1); err != nil {
			return t, err
		} else if f.Type.Name != "void" { // No file holds one, and Spark leaves it out.
			t.Fields = append(t.Fields, f)
		}
	}
	return t, nil
}

var primitives = map[string]types.Kind{
	"boolean": types.Bool, "byte": types.Int2, "short": types.Int2, "integer": types.Int4, "long": types.Int8, "float": types.Float4, "double": types.Float8,
	"string": types.Text, "binary": types.Bytea, "date": types.Date, "timestamp": types.Timestamptz, "timestamp_ntz": types.Timestamp,
	"struct": types.JSON, "array": types.JSON, "map": types.JSON,
}

var decimalName = regexp.MustCompile(`^decimal\(\s*(\d\d?)\s*,\s*(\d\d?)\s*\)$`)

// sqlType returns a type of Unknown kind for one that is not understood.
func sqlType(name string) types.Type {
	if match := decimalName.FindStringSubmatch(name); match != nil {
		precision, _ := strconv.Atoi(match[1]) // Each has one digit or two.
		scale, _ := strconv.Atoi(match[2])
		if precision >= max(scale, 1) && precision <= types.MaxPrecision {
			return types.Decimal(precision, scale, types.Declared)
		}
	}
	return types.Of(primitives[name])
}

// shape is a table's columns, and where its files keep them.
type shape struct {
	columns    []*column
	partitions []*column
	byID       map[schema.FieldID]*column
}

type column struct {
	schema.Column
	field       *field
	stored      step.Stored
	isPartition bool
	widened     bool
}

// physical is the column's name in files, statistics and partition values.
func (c *column) physical() string { return c.stored.Names[0] }

func newShape(p *protocol, m *metadata) (*shape, error) {
	if err := p.checkReadable(); err != nil {
		return nil, err
	}
	if provider := cmp.Or(m.Format.Provider, "parquet"); !strings.EqualFold(provider, "parquet") {
		return nil, lacks("the file format %.100q", provider)
	}
	mode := strings.ToLower(m.Configuration[mappingProperty])
	if mode == "none" || !p.mapsColumns() {
		mode = ""
	} else if mode != "" && mode != "name" && mode != "id" {
		return nil, lacks("the column mapping mode %.100q", mode)
	}
	var decoded any
	if err := json.Unmarshal([]byte(m.Schema), &decoded); err != nil {
		return nil, fmt.Errorf("its schema: %w", err)
	}
	root, err := parseType(decoded, 0)
	if err != nil {
		return nil, err
	} else if len(root.Fields) == 0 {
		return nil, lacks("a schema without columns")
	}
	s := &shape{byID: map[schema.FieldID]*column{}}
	for i, f := range root.Fields {
		c := &column{field: f, widened: f.Metadata["delta.typeChanges"] != nil}
		c.Column = schema.Column{ID: schema.FieldID(i + 1), Name: f.Name, Type: sqlType(f.Type.Name), NotNull: !f.Nullable}
		c.Comment, _ = f.Metadata["comment"].(string)
		if c.stored, err = f.storedAs(mode, true); err != nil {
			return nil, err
		} else if mode != "" {
			c.ID = schema.FieldID(f.mappedID())
		}
		if c.Name == "" || s.byID[c.ID] != nil {
			return nil, fmt.Errorf("column %d has no name, or the id of another", i+1)
		}
		s.columns, s.byID[c.ID] = append(s.columns, c), c
	}
	for _, name := range m.PartitionColumns {
		at := slices.IndexFunc(s.columns, func(c *column) bool { return strings.EqualFold(c.Name, name) })
		if at < 0 || s.columns[at].Type.Is(types.JSON) {
			return nil, fmt.Errorf("it is partitioned by %s, which is not a column of a simple type", name)
		}
		s.columns[at].isPartition, s.partitions = true, append(s.partitions, s.columns[at])
	}
	return s, nil
}

// mappedID returns 0 if the field has no id that can be used.
func (f *field) mappedID() int32 {
	if id, _ := f.Metadata["delta.columnMapping.id"].(float64); id >= 1 && id < maxFieldID {
		return int32(id)
	}
	return 0
}

// storedAs says how to find a field in a file. The parts of an array or a map are not named.
func (f *field) storedAs(mode string, named bool) (step.Stored, error) {
	stored := step.Stored{Name: f.Name, Names: []string{f.Name}}
	if sqlType(f.Type.Name).Kind == types.Unknown && f.Type.Name != "void" {
		return stored, lacks("Delta's type %.100s", f.Type.Name)
	}
	if err := f.checkChanges(); err != nil {
		return stored, err
	}
	if mode != "" && named {
		if stored.Names[0], _ = f.Metadata["delta.columnMapping.physicalName"].(string); stored.Names[0] == "" || f.mappedID() == 0 {
			return stored, fmt.Errorf("the field %s has no physical name, or no id", f.Name)
		} else if mode == "id" {
			stored.ID = f.mappedID()
		}
	}
	for _, member := range f.Type.members() {
		within, err := member.storedAs(mode, f.Type.Name == "struct")
		if err != nil {
			return stored, err
		}
		stored.Members = append(stored.Members, within)
	}
	return stored, nil
}

func (f *field) checkChanges() error {
	changes, _ := f.Metadata["delta.typeChanges"].([]any)
	for _, change := range changes {
		stated, _ := change.(map[string]any)
		from, _ := stated["fromType"].(string)
		to, _ := stated["toType"].(string)
		if !widens(from, to) {
			return lacks("the change of a type from %.100s to %.100s", from, to)
		}
	}
	return nil
}

// widens reports whether a change of type is one of those that Delta makes, which keep every value.
func widens(from, to string) bool {
	integers, digits := []string{"byte", "short", "integer", "long"}, []int{3, 5, 10, 19}
	rank, old, wide := slices.Index(integers, from), sqlType(from), sqlType(to)
	switch {
	case wide.Is(types.Numeric) && rank >= 0:
		return int(wide.Precision-wide.Scale) >= digits[rank]
	case wide.Is(types.Numeric):
		return old.Is(types.Numeric) && wide.Scale >= old.Scale && wide.Precision-wide.Scale >= old.Precision-old.Scale
	case to == "double":
		return from == "float" || rank >= 0 && from != "long"
	}
	return rank >= 0 && slices.Index(integers, to) > rank || from == "date" && to == "timestamp_ntz"
}
