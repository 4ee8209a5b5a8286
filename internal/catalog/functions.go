package catalog

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// Functions returns a schema's functions of one name. Their signatures, which are their relations' names, lie together.
func (c *Catalog) Functions(r txn.Reader, schemaID schema.ID, name string) (found []*schema.Relation, err error) {
	err = r.Scan(append(idKey(nameRows, schemaID), name+"("...), func(_ bfs.Key, value []byte) error {
		relation, err := follow(r, value, c.RelationByID)
		if err == nil && relation.Function != nil && relation.Function.Name == name {
			found = append(found, relation)
		}
		return err
	})
	return found, err
}

// Functions returns the stored functions that a name may mean, in the order of the search path. One hides
// any later one with its signature. A temporary function is found only by its qualified name.
func (s *Scope) Functions(name []string) (found []*schema.Relation, err error) {
	schemaName, object, err := s.Split(name)
	if err != nil {
		return nil, err
	}
	var homes []*Schema
	if schemaName == "" {
		homes, err = s.Path()
	} else if home, failure := s.Enter(schemaName); home != nil {
		homes = []*Schema{home}
	} else {
		err = failure
	}
	if err != nil {
		return nil, err
	}
	for _, home := range homes {
		if home.Temporary && schemaName == "" {
			continue
		}
		more, err := s.Catalog.Functions(s.Txn, home.ID, object)
		if err != nil {
			return nil, err
		}
		for _, f := range more {
			if !slices.ContainsFunc(found, func(earlier *schema.Relation) bool { return earlier.Name == f.Name }) {
				found = append(found, f)
			}
		}
	}
	return found, nil
}
