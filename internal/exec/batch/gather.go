package batch

import "slices"

// Gather appends some rows of another vector of the same layout.
func (v *Vector) Gather(from *Vector, rows []int32) {
	if len(from.Valid) > 0 {
		for i, row := range rows {
			if from.IsNull(int(row)) {
				v.SetNull(v.Rows + i)
			}
		}
	}
	v.Rows += len(rows)
	switch v.Layout.Width() {
	case 1:
		gatherFixed[uint8](v, from, rows)
	case 2:
		gatherFixed[uint16](v, from, rows)
	case 4:
		gatherFixed[uint32](v, from, rows)
	case 8:
		gatherFixed[uint64](v, from, rows)
	case 16:
		gatherFixed[[2]uint64](v, from, rows)
	default:
		if v.Layout == List {
			v.gatherLists(from, rows)
		} else {
			v.gatherBytes(from, rows)
		}
	}
}

// extend lengthens Data by size bytes, which it returns.
func (v *Vector) extend(size int) []byte {
	if cap(v.Data)-len(v.Data) < size {
		v.Data = slices.Grow(v.Data, max(size, len(v.Data))) // Append's smaller steps would copy and discard several times as much.
	}
	v.Data = v.Data[:len(v.Data)+size]
	return v.Data[len(v.Data)-size:]
}

func gatherFixed[T any](v, from *Vector, rows []int32) {
	values, added := Values[T](from.Data), Values[T](v.extend(len(rows) * v.Layout.Width()))[:len(rows)]
	for ; len(rows) >= 4 && len(added) >= 4; rows, added = rows[4:], added[4:] {
		added[0], added[1], added[2], added[3] = values[rows[0]], values[rows[1]], values[rows[2]], values[rows[3]]
	}
	for i, row := range rows {
		added[i] = values[row]
	}
}

func (v *Vector) gatherBytes(from *Vector, rows []int32) {
	const short = 32
	data, offsets, text := v.Data, v.Offsets, from.Data
	for _, row := range rows {
		start, end, at := int(from.Offsets[row]), int(from.Offsets[row+1]), len(data)
		if end-start <= short && start+short <= len(text) && at+short <= cap(data) {
			// Copies of a small, fixed size need no call.
			source, target := (*[short]byte)(text[start:]), (*[short]byte)(data[at:at+short])
			*(*[16]byte)(target[:]), *(*[16]byte)(target[16:]) = [16]byte(source[:]), [16]byte(source[16:])
			data = data[:at+end-start]
		} else {
			data = append(data, text[start:end]...)
		}
		offsets = append(offsets, int32(len(data)))
	}
	v.Data, v.Offsets = data, offsets
}

func (v *Vector) gatherLists(from *Vector, rows []int32) {
	var elements []int32
	for _, row := range rows {
		for element := from.Offsets[row]; element < from.Offsets[row+1]; element++ {
			elements = append(elements, element)
		}
		v.Offsets = append(v.Offsets, int32(v.Elements.Rows+len(elements)))
	}
	v.Elements.Gather(from.Elements, elements)
}
