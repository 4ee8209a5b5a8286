package metadata

import (
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"
)

// early is a table as the first writers left one, and a member that no version of the format has.
const early = `{"format-version": 1, "location": "s3://b/t", "last-updated-ms": 5, "last-column-id": 1, "current-snapshot-id": -1, "x-own": [1],
	"schema": {"type": "struct", "fields": [{"id": 1, "name": "a", "type": "int", "required": false}]},
	"partition-spec": [{"source-id": 1, "name": "a", "transform": "identity"}]}`

func changed(t *testing.T, base *Table) *Table {
	change := &Change{Base: base, Time: 9, Snapshot: &Snapshot{Moment: Moment{ID: 7, Time: 9}, ManifestList: "list"}, Schema: iceberg.NewSchema(1)}
	document, err := change.Document("v1")
	require.NoError(t, err)
	next, err := Parse(document)
	require.NoError(t, err)
	return next
}

func TestAChangeKeepsWhatItDoesNotKnow(t *testing.T) {
	base, err := Parse([]byte(early))
	require.NoError(t, err)
	require.Nil(t, base.Current())
	next := changed(t, base)
	require.Contains(t, string(next.document), `"x-own":[1]`)
	require.Equal(t, firstPartitionID, next.Spec(0).Fields[0].ID)
	require.Len(t, next.Schemas, 2)
	require.Nil(t, next.At(8))
	require.EqualValues(t, 7, next.At(9).ID)
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(early))
	f.Fuzz(func(t *testing.T, document []byte) {
		if parsed, err := Parse(document); err == nil {
			require.NotNil(t, parsed.CurrentSchema())
			require.LessOrEqual(t, len(parsed.Ancestry()), len(parsed.Snapshots))
		}
	})
}
