package load

import (
	"encoding/binary"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	pqfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/parquetfile"
)

// findDurations makes intervals of the fields that only a note of Arrow's in the footer tells from integers.
func (p *parquetSource) findDurations(data *countedFile) (err error) {
	defer p.survive(&err)
	file, err := pqfile.NewParquetReader(data)
	if err != nil {
		return err
	}
	noted, err := pqarrow.FromParquet(file.MetaData().Schema, &pqarrow.ArrowReadProperties{}, file.MetaData().KeyValueMetadata())
	if err != nil {
		return err
	}
	p.units = map[*parquetfile.Field]arrow.TimeUnit{}
	for i := range p.fields {
		p.markDurations(&p.fields[i], noted.Field(i).Type)
	}
	return nil
}

func (p *parquetSource) markDurations(f *parquetfile.Field, noted arrow.DataType) {
	var members []arrow.Field
	switch t := noted.(type) {
	case *arrow.DurationType:
		f.Type, p.units[f] = types.Of(types.Interval), t.Unit
	case *arrow.MapType:
		members = t.ElemField().Type.(*arrow.StructType).Fields()
	case arrow.NestedType:
		members = t.Fields()
	}
	for i := range min(len(members), len(f.Members)) {
		p.markDurations(&f.Members[i], members[i].Type)
	}
	if f.Type.Array {
		f.Type = f.Members[0].Type.ArrayOf()
	}
}

func appendDuration(dst []byte, n int64, unit arrow.TimeUnit) []byte {
	name := "microseconds"
	switch unit {
	case arrow.Second:
		name = "seconds"
	case arrow.Millisecond:
		name = "milliseconds"
	case arrow.Microsecond:
	case arrow.Nanosecond:
		n /= 1000
	}
	return fmt.Appendf(dst, "%d %s", n, name)
}

// appendInterval spells Parquet's own, which is three numbers without signs.
func appendInterval(dst, raw []byte) []byte {
	le := binary.LittleEndian
	return fmt.Appendf(dst, "%d months %d days %d milliseconds", le.Uint32(raw), le.Uint32(raw[4:]), le.Uint32(raw[8:]))
}
