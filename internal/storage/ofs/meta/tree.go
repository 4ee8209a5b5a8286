// Package meta reads and writes the Iceberg v2 metadata of a table, and its
// position delete files.
//
// A [Tree] is the files of one snapshot. Trees, manifests and files never change,
// so trees share manifests, in memory and in the store. Each metadata file stands
// alone, with one schema, one partition spec and one snapshot: the table's history
// is the history of its pointer, so the file does not grow. An object has at most
// one delete file, and a delete file names one object.
//
// This package decides neither which tree is current nor when a file may go.
// Metadata that cannot be parsed gives XX001.
package meta

import (
	"iter"
	"slices"
	"sync"

	"github.com/apache/iceberg-go"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
)

// File is an object, or the delete file of the object with its FirstAddress.
type File struct {
	step.Object
	IsDeletes bool
	Keys      []schema.PartitionKey
	Partition []types.Value // One for each of Keys.
	Bounds    bounds.Set

	object             string // Of a delete file: the URL by which it names its object.
	snapshot, sequence int64  // Of the commit that added the file; 0 before it.
}

// Summary describes a set of objects.
type Summary struct {
	Objects int
	Rows    int64 // Deleted ones included.
	Bounds  bounds.Set
}

// manifest lists objects alone or delete files alone, all with the same partition keys.
type manifest struct {
	files   []*File
	summary func() *Summary

	// These are set once the manifest is stored.
	key        string
	entry      iceberg.ManifestFile
	schema     *iceberg.Schema
	partitions bounds.Set // The bounds of the partition values, by their place.
}

func newManifest(files []*File) *manifest {
	m := &manifest{files: files}
	m.summary = sync.OnceValue(func() *Summary {
		s := &Summary{Objects: len(files)}
		sets := make([]bounds.Set, len(files))
		for i, f := range files {
			s.Rows += f.Rows
			sets[i] = f.Bounds
		}
		s.Bounds = bounds.Union(sets)
		return s
	})
	return m
}

func (m *manifest) isDeletes() bool { return m.files[0].IsDeletes }

// Tree is the objects and delete files of a table at one time. The zero Tree is empty.
type Tree struct {
	manifests []*manifest

	// These are set once the tree is stored.
	key, list string
	schema    *iceberg.Schema

	index struct {
		sync.Once
		summary     Summary
		deletes     map[int64]*File
		deletedRows int64
	}
	derived sync.Map
}

// Derive returns what compute makes of a tree, which keeps it under a key. As with a context, the key's type is the caller's own.
func Derive[T any](t *Tree, key any, compute func() T) T {
	once, known := t.derived.Load(key)
	if !known {
		once, _ = t.derived.LoadOrStore(key, sync.OnceValue(compute))
	}
	return once.(func() T)()
}

// Edit is a change to a tree.
type Edit struct {
	Base   *Tree // If set, it takes the place of the tree before the rest applies.
	Remove []*File
	Add    []*File
}

// Apply returns the tree after an edit.
func (t *Tree) Apply(e *Edit) *Tree {
	if e.Base != nil {
		t = e.Base
	}
	removed := make(map[string]bool, len(e.Remove))
	for _, f := range e.Remove {
		removed[f.Key] = true
	}
	isRemoved := func(f *File) bool { return removed[f.Key] }
	next := &Tree{manifests: make([]*manifest, 0, len(t.manifests)+2)}
	for _, m := range t.manifests {
		if len(removed) > 0 && slices.ContainsFunc(m.files, isRemoved) {
			m = newManifest(slices.DeleteFunc(slices.Clone(m.files), isRemoved))
		}
		if len(m.files) > 0 {
			next.manifests = append(next.manifests, m)
		}
	}
	for _, files := range byContent(e.Add) {
		if len(files) > 0 {
			next.manifests = append(next.manifests, newManifest(files))
		}
	}
	return next
}

// byContent separates objects from delete files.
func byContent(files []*File) [2][]*File {
	var objects, deletes []*File
	for _, f := range files {
		if f.IsDeletes {
			deletes = append(deletes, f)
		} else {
			objects = append(objects, f)
		}
	}
	return [2][]*File{objects, deletes}
}

// Key returns the key of the tree's metadata file, or "" if it is not stored.
func (t *Tree) Key() string { return t.key }

// Objects yields the tree's objects.
func (t *Tree) Objects() iter.Seq[*File] {
	return func(yield func(*File) bool) {
		for _, m := range t.manifests {
			for _, f := range m.files {
				if !f.IsDeletes && !yield(f) {
					return
				}
			}
		}
	}
}

// DeletesOf returns the delete file of an object, or nil.
func (t *Tree) DeletesOf(object *File) *File {
	t.buildIndex()
	return t.index.deletes[object.FirstAddress]
}

// Summary describes the tree's objects.
func (t *Tree) Summary() *Summary {
	t.buildIndex()
	return &t.index.summary
}

// LiveRows counts the rows that no delete file names.
func (t *Tree) LiveRows() int64 { return t.Summary().Rows - t.index.deletedRows }

func (t *Tree) buildIndex() {
	t.index.Do(func() {
		t.index.deletes = map[int64]*File{}
		var sets []bounds.Set
		for _, m := range t.manifests {
			if m.isDeletes() {
				for _, f := range m.files {
					t.index.deletes[f.FirstAddress] = f
					t.index.deletedRows += f.Rows
				}
				continue
			}
			t.index.summary.Objects += len(m.files)
			t.index.summary.Rows += m.summary().Rows
			sets = append(sets, m.summary().Bounds)
		}
		t.index.summary.Bounds = bounds.Union(sets)
	})
}

// AddKeys adds to a set the key of every stored file that the tree needs.
func (t *Tree) AddKeys(set map[string]bool) {
	if t.key != "" {
		set[t.key], set[t.list] = true, true
	}
	for _, m := range t.manifests {
		if set[m.key] {
			continue
		}
		if m.key != "" {
			set[m.key] = true
		}
		for _, f := range m.files {
			set[f.Key] = true
		}
	}
}

// Selection is what pruning left of a tree.
type Selection struct {
	Objects                  []*File
	Manifests, ManifestsRead int // Those that list objects.
}

// Select returns the objects that may hold a row that meets every predicate.
func (t *Tree) Select(l *Layout, where []schema.Predicate) Selection {
	var s Selection
	projected := l.project(where)
	for _, m := range t.manifests {
		if m.isDeletes() {
			continue
		}
		s.Manifests++
		byPartition := projected
		if !slices.Equal(m.files[0].Keys, l.Keys) {
			byPartition = nil
		}
		if !m.summary().Bounds.Admits(where) || !m.partitions.Admits(byPartition) {
			continue
		}
		s.ManifestsRead++
		for _, f := range m.files {
			if f.Bounds.Admits(where) && l.partitionAdmits(f.Partition, byPartition) {
				s.Objects = append(s.Objects, f)
			}
		}
	}
	return s
}

func (l *Layout) partitionAdmits(partition []types.Value, projected []schema.Predicate) bool {
	for _, p := range projected {
		r := bounds.Range{Type: l.fields[p.Column].result}
		r.Add(partition[p.Column])
		if !r.Admits(p.Comparison, p.Values) {
			return false
		}
	}
	return true
}

// footprint estimates the bytes of memory that a manifest takes.
func (m *manifest) footprint() int64 {
	return 4096 + int64(len(m.files))*(400+200*int64(len(m.files[0].Bounds)))
}
