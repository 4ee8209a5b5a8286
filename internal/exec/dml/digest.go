package dml

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
)

// A table without duplicate rows keeps a unique index of their digests. So the test costs one lookup however many
// rows share a primary index, and the locks, waits and ordering of any unique key serve it too.

// errDropped says that a row was left out as a duplicate, which is no failure.
var errDropped = errors.New("the row is a duplicate")

// digester gives rows the same 128 bits if, and in practice only if, they are equal in every column.
type digester struct {
	columns []schema.Column
	encoded []byte
}

// of leaves NULLs out, so that a new column changes no stored digest.
func (d *digester) of(row []types.Value) types.Value {
	const keptBytes = 64 << 10
	encoded := d.encoded[:0]
	for i := range d.columns {
		if !row[i].IsNull() {
			encoded = keys.Append(binary.AppendUvarint(encoded, uint64(i)), d.columns[i].Type, row[i], keys.Order{})
		}
	}
	if cap(encoded) <= keptBytes {
		d.encoded = encoded
	}
	sum := sha256.Sum256(encoded)
	return types.NewInt128(int64(binary.BigEndian.Uint64(sum[:])), binary.BigEndian.Uint64(sum[8:]))
}

// claimRow takes the digest of a row that is planned for insertion, or returns [errDropped].
func (t *table) claimRow() error {
	free, err := t.dropsBy.claim(types.Null)
	if err == nil && !free {
		return errDropped
	}
	return err
}

// dropOrRefuse returns [errDropped] for a row whose key in x is held by an equal row, and otherwise the error of a duplicate key.
func (t *table) dropOrRefuse(x *index, row []types.Value) error {
	id, err := x.holder()
	if err != nil {
		return err
	}
	holder, found, err := t.dropsEqualTo.Fetch(t.run.Txn.Latest(), id)
	if err != nil {
		return err
	}
	if d := (digester{columns: t.def.Columns}); found && d.of(holder) == d.of(row) {
		return errDropped
	}
	return x.duplicate()
}

func (t *table) duplicateRow() error {
	return t.breaking(t.def, "", sqlerr.New(sqlerr.UniqueViolation, "table %q already has that row", t.def.Name).Because(sqlerr.DuplicateRow).
		WithHint("A SET table holds no duplicate rows, and a MULTISET table may."))
}
