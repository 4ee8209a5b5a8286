package tpc

import (
	"fmt"
	"strings"
)

// otherParameters has, for each query of TPC-H, pairs of its usual parameter and another that the specification allows.
var otherParameters = map[int][]string{
	1:  {"1998-09-02", "1998-08-11"},
	2:  {"= 15", "= 38", "%BRASS", "%STEEL", "EUROPE", "ASIA"},
	3:  {"BUILDING", "MACHINERY", "1995-03-15", "1995-03-27"},
	4:  {"1993-07-01", "1996-05-01", "1993-10-01", "1996-08-01"},
	5:  {"ASIA", "AFRICA", "1994-01-01", "1997-01-01", "1995-01-01", "1998-01-01"},
	6:  {"1994-01-01", "1996-01-01", "1995-01-01", "1997-01-01", "0.05", "0.02", "0.07", "0.04", "< 24", "< 25"},
	7:  {"FRANCE", "JAPAN", "GERMANY", "PERU"},
	8:  {"BRAZIL", "INDIA", "AMERICA", "ASIA", "ECONOMY ANODIZED STEEL", "LARGE PLATED TIN"},
	9:  {"%green%", "%tomato%"},
	10: {"1993-10-01", "1994-06-01", "1994-01-01", "1994-09-01"},
	11: {"GERMANY", "KENYA"},
	12: {"'MAIL'", "'RAIL'", "'SHIP'", "'TRUCK'", "1994-01-01", "1997-01-01", "1995-01-01", "1998-01-01"},
	13: {"%special%requests%", "%pending%deposits%"},
	14: {"1995-09-01", "1997-02-01", "1995-10-01", "1997-03-01"},
	15: {"1996-01-01", "1993-08-01", "1996-04-01", "1993-11-01"},
	16: {"Brand#45", "Brand#21", "MEDIUM POLISHED%", "SMALL BRUSHED%", "49, 14, 23, 45, 19, 3, 36, 9", "7, 50, 28, 11, 41, 2, 33, 17"},
	17: {"Brand#23", "Brand#51", "MED BOX", "JUMBO CAN"},
	18: {"> 300", "> 313"},
	19: {"Brand#12", "Brand#43", "Brand#23", "Brand#15", "Brand#34", "Brand#52"},
	20: {"forest%", "lemon%", "1994-01-01", "1996-01-01", "1995-01-01", "1997-01-01", "CANADA", "EGYPT"},
	21: {"SAUDI ARABIA", "ROMANIA"},
	22: {"'13'", "'12'", "'31'", "'33'", "'23'", "'21'", "'29'", "'26'", "'18'", "'10'"},
}

// WithOtherParameters returns a query of TPC-H with other substitution parameters.
func (s *Suite) WithOtherParameters(q Query) (Query, error) {
	pairs := otherParameters[q.Number]
	if s != TPCH {
		return q, fmt.Errorf("%s has no other parameters", s.Name)
	}
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(q.SQL, pairs[i]) {
			return q, fmt.Errorf("%s query %d does not contain %q", s.Name, q.Number, pairs[i])
		}
	}
	q.SQL = strings.NewReplacer(pairs...).Replace(q.SQL)
	return q, nil
}
