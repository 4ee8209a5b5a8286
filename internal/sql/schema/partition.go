package schema

// Partitioning divides a table's rows by RANGE_N, CASE_N or PARTITION BY RANGE.
type Partitioning struct{}
