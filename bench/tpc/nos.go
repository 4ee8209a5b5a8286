package tpc

// Folder holds the data's Parquet files.
func (d *Data) Folder() string { return d.dir }

// ReadNOS returns the statement that makes a table's name stand for its Parquet file, whose columns each query discovers again.
func (d *Data) ReadNOS(t Table) string {
	return "CREATE VIEW " + t.Name + " AS SELECT " + t.list(func(c Column) string { return c.Name }) +
		" FROM READ_NOS (USING LOCATION(" + quote("file://"+d.parquet(t)) + ")) AS d"
}
