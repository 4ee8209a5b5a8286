package metadata

import (
	"encoding/json"
	"errors"
	"maps"
	"strconv"

	"github.com/apache/iceberg-go"
)

const (
	predecessorsProperty = "write.metadata.previous-versions-max"
	defaultPredecessors  = 100
)

// Creation is a table that is to be made, in the form that a REST catalog takes.
type Creation struct {
	Name       string            `json:"name"`
	Schema     *iceberg.Schema   `json:"schema"`
	Spec       Spec              `json:"partition-spec"`
	Order      SortOrder         `json:"write-order"`
	Properties map[string]string `json:"properties"`
}

// Document returns the table's first metadata.
func (c *Creation) Document(uuid, location string, now int64) ([]byte, error) {
	return json.Marshal(&Table{
		FormatVersion: LatestVersion, UUID: uuid, Location: location, LastUpdated: now, Properties: c.Properties,
		Schemas: []*iceberg.Schema{c.Schema}, CurrentSchemaID: c.Schema.ID, LastColumnID: c.Schema.HighestFieldID(),
		Specs: []Spec{c.Spec}, DefaultSpecID: c.Spec.ID, LastPartitionID: firstPartitionID + len(c.Spec.Fields) - 1,
		SortOrders: []SortOrder{c.Order}, DefaultSortOrderID: c.Order.ID,
		Snapshots: []*Snapshot{}, SnapshotLog: []Moment{}, MetadataLog: []Predecessor{}, Refs: map[string]Ref{},
	})
}

// Partition adds a field to the spec.
func (c *Creation) Partition(source int, name, transform string) {
	c.Spec.Fields = append(c.Spec.Fields, SpecField{source, firstPartitionID + len(c.Spec.Fields), name, transform})
}

// Change is what one commit does to Base.
type Change struct {
	Base       *Table
	Time       int64             // In milliseconds.
	Snapshot   *Snapshot         // If set, it becomes the head of the main branch.
	Schema     *iceberg.Schema   // If set, it becomes the current one. Its id is new.
	Properties map[string]string // They are set.
}

func (c *Change) lastColumnID() int { return max(c.Base.LastColumnID, c.Schema.HighestFieldID()) }

// head keeps the branch's rules of retention.
func (c *Change) head() Ref {
	main := c.Base.Refs[mainBranch]
	main.Snapshot, main.Type = c.Snapshot.ID, "branch"
	return main
}

// Document returns the metadata that follows Base, which is stored at a URL.
func (c *Change) Document(baseURL string) ([]byte, error) {
	base, p := c.Base, patch{}
	if err := json.Unmarshal(base.document, &p.members); err != nil {
		return nil, err
	}
	p.set("last-updated-ms", c.Time)
	keep, err := strconv.Atoi(base.Properties[predecessorsProperty])
	if err != nil {
		keep = defaultPredecessors
	}
	earlier := append(append([]Predecessor{}, base.MetadataLog...), Predecessor{baseURL, base.LastUpdated})
	p.set("metadata-log", earlier[max(len(earlier)-max(keep, 1), 0):])
	if s := c.Snapshot; s != nil {
		refs := map[string]Ref{}
		maps.Copy(refs, base.Refs)
		refs[mainBranch] = c.head()
		p.set("refs", refs)
		p.set("current-snapshot-id", s.ID)
		p.add("snapshots", s)
		if p.add("snapshot-log", s.Moment); base.FormatVersion > 1 {
			p.set("last-sequence-number", s.Sequence)
		}
	}
	if c.Schema != nil {
		if p.members["schemas"] == nil {
			p.set("schemas", base.Schemas)
		}
		p.add("schemas", c.Schema)
		p.set("current-schema-id", c.Schema.ID)
		if p.set("last-column-id", c.lastColumnID()); base.FormatVersion == 1 {
			p.set("schema", c.Schema)
		}
	}
	if len(c.Properties) > 0 {
		properties := map[string]string{}
		maps.Copy(properties, base.Properties)
		maps.Copy(properties, c.Properties)
		p.set("properties", properties)
	}
	if p.err != nil {
		return nil, p.err
	}
	return json.Marshal(p.members)
}

// patch is a JSON object, and the errors in changing it.
type patch struct {
	members map[string]json.RawMessage
	err     error
}

func (p *patch) set(name string, value any) {
	text, err := json.Marshal(value)
	p.members[name], p.err = text, errors.Join(p.err, err)
}

func (p *patch) add(name string, element any) {
	var list []json.RawMessage
	if text := p.members[name]; text != nil {
		p.err = errors.Join(p.err, json.Unmarshal(text, &list))
	}
	text, err := json.Marshal(element)
	p.err = errors.Join(p.err, err)
	p.set(name, append(list, text))
}

// Request returns the change as a REST catalog takes it: updates, and what they require of the table.
func (c *Change) Request() (requirements, updates []any) {
	type object = map[string]any
	base := c.Base
	requirements = []any{object{"type": "assert-current-schema-id", "current-schema-id": base.CurrentSchemaID}}
	if base.UUID != "" {
		requirements = append(requirements, object{"type": "assert-table-uuid", "uuid": base.UUID})
	}
	if c.Snapshot != nil {
		requirements = append(requirements, object{"type": "assert-ref-snapshot-id", "ref": mainBranch, "snapshot-id": base.CurrentSnapshotID})
		updates = append(updates, object{"action": "add-snapshot", "snapshot": c.Snapshot}, struct {
			Action string `json:"action"`
			Name   string `json:"ref-name"`
			Ref
		}{"set-snapshot-ref", mainBranch, c.head()})
	}
	if c.Schema != nil {
		const lastAdded = -1
		requirements = append(requirements, object{"type": "assert-last-assigned-field-id", "last-assigned-field-id": base.LastColumnID})
		updates = append(updates,
			object{"action": "add-schema", "schema": c.Schema, "last-column-id": c.lastColumnID()},
			object{"action": "set-current-schema", "schema-id": lastAdded})
	}
	if len(c.Properties) > 0 {
		updates = append(updates, object{"action": "set-properties", "updates": c.Properties})
	}
	return requirements, updates
}
