package ast

// Partitioning is PARTITION BY RANGE_N, CASE_N or RANGE.
type Partitioning struct{ Pos }
