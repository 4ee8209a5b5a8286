package node

import (
	"path/filepath"
	"slices"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

const (
	// maxDescribedObjects bounds the footers that are read before a scan starts.
	maxDescribedObjects = 64
	rememberedLayouts   = 4096
)

// storedColumn is a column of a Parquet file.
type storedColumn struct {
	field schema.FieldID
	name  string
}

// layoutOf lists the columns of an object, which is in the file that workers know by name.
func (n *Node) layoutOf(o step.Object, name string) ([]storedColumn, error) {
	if layout, ok := n.layouts.Get(o.Key); ok {
		return layout, nil
	}
	footer, err := readFooter(filepath.Join(n.dirs.engine, name))
	if err != nil {
		return nil, err
	}
	root := footer.Schema.Root()
	layout := make([]storedColumn, root.NumFields())
	for i := range layout {
		layout[i] = storedColumn{schema.FieldID(root.Field(i).FieldID()), root.Field(i).Name()}
	}
	n.layouts.Add(o.Key, layout)
	return layout, nil
}

// sharedLayout returns the columns that a few objects all have, and nil if they
// are many or differ. An unreadable one is left for the engine to report.
func (n *Node) sharedLayout(objects []step.Object, names []string) (shared []storedColumn) {
	if len(objects) > maxDescribedObjects {
		return nil
	}
	for i, o := range objects {
		layout, err := n.layoutOf(o, names[i])
		if err != nil || i > 0 && !slices.Equal(layout, shared) {
			return nil
		}
		shared = layout
	}
	return shared
}
