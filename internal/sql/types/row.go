package types

// RowBytes returns the memory that some values take.
func RowBytes(row []Value) (bytes int) {
	for _, v := range row {
		bytes += v.Size()
	}
	return bytes
}
