// Package tpc generates the TPC-H and TPC-DS data with DuckDB, loads it through the
// PostgreSQL protocol, and checks answers against DuckDB's.
//
// Every engine gets the same column types and the same query texts. The results are
// not audited TPC results.
package tpc

import (
	"fmt"
	"strings"
)

// Suite is a benchmark that DuckDB bundles.
type Suite struct {
	Name      string // Also the name of DuckDB's extension.
	generator string
	// types lists the specification's type for the columns that DuckDB makes VARCHAR, and
	// for those that stay bigint. A name stands for each column that ends in it; the longest wins.
	types map[string]string
	fixes []fix
	keys  map[string]string // The columns of each table's primary key.
	// indexes has the primary index of each table that grows with the scale. Tables that are joined most share one.
	indexes map[string]string
}

// fix is the least change that makes a bundled query mean the same to PostgreSQL as to DuckDB.
type fix struct {
	query    int
	old, new string
}

// TPCH is the 22 queries of TPC-H.
var TPCH = &Suite{
	Name: "tpch", generator: "dbgen",
	types: map[string]string{
		"bigint":       "orderkey",
		"char(1)":      "returnflag linestatus orderstatus",
		"char(10)":     "brand container mktsegment shipmode",
		"char(15)":     "phone orderpriority clerk",
		"char(25)":     "mfgr s_name n_name r_name shipinstruct",
		"varchar(23)":  "p_comment",
		"varchar(25)":  "p_type c_name",
		"varchar(40)":  "address",
		"varchar(44)":  "l_comment",
		"varchar(55)":  "p_name",
		"varchar(79)":  "o_comment",
		"varchar(101)": "s_comment",
		"varchar(117)": "c_comment",
		"varchar(152)": "n_comment r_comment",
		"varchar(199)": "ps_comment",
	},
	keys: map[string]string{
		"customer": "c_custkey", "lineitem": "l_orderkey l_linenumber", "nation": "n_nationkey", "orders": "o_orderkey",
		"part": "p_partkey", "partsupp": "ps_partkey ps_suppkey", "region": "r_regionkey", "supplier": "s_suppkey",
	},
	indexes: map[string]string{
		"lineitem": "l_orderkey", "orders": "o_orderkey", "part": "p_partkey", "partsupp": "ps_partkey",
		"customer": "c_custkey", "supplier": "s_suppkey",
	},
}

// TPCDS is the 99 queries of TPC-DS.
var TPCDS = &Suite{
	Name: "tpcds", generator: "dsdgen",
	types: map[string]string{
		"char(1)": "gender marital_status holiday weekend current_day current_week current_month current_quarter current_year " +
			"flag dmail email channel_catalog tv radio press event demo discount_active",
		"char(2)":      "state am_pm",
		"char(6)":      "quarter_name",
		"char(9)":      "day_name",
		"char(10)":     "street_number suite_number zip credit_rating sm_code units container salutation",
		"char(13)":     "login",
		"char(15)":     "street_type buy_potential purpose",
		"char(16)":     "id",
		"char(20)":     "location_type education_status carrier contract shift meal_time size formulation color hours first_name",
		"char(30)":     "sm_type last_name",
		"char(50)":     "brand i_class category manufact product_name cc_mkt_class company_name email_address wp_type promo_name",
		"char(100)":    "reason_desc",
		"varchar(20)":  "country warehouse_name",
		"varchar(30)":  "county",
		"varchar(40)":  "manager",
		"varchar(50)":  "name class s_company_name department",
		"varchar(60)":  "street_name city",
		"varchar(100)": "geography_class desc url details description cp_type",
		"varchar(200)": "item_desc",
	},
	indexes: map[string]string{
		"store_sales": "ss_item_sk", "store_returns": "sr_item_sk", "catalog_sales": "cs_item_sk", "catalog_returns": "cr_item_sk",
		"web_sales": "ws_item_sk", "web_returns": "wr_item_sk", "inventory": "inv_item_sk", "item": "i_item_sk",
		"customer": "c_customer_sk", "customer_address": "ca_address_sk",
	},
	fixes: []fix{
		// PostgreSQL's concat keeps the padding of char(n), which DuckDB does not have.
		{84, "coalesce(c_last_name,", "coalesce(c_last_name::text,"},
	},
}

// columnType returns the type of a column to which DuckDB's generator gives the type generated.
func (s *Suite) columnType(column, generated string) (string, error) {
	var declared, longest string
	for t, names := range s.types {
		for _, name := range strings.Fields(names) {
			if strings.HasSuffix("_"+column, "_"+name) && len(name) > len(longest) {
				declared, longest = t, name
			}
		}
	}
	switch {
	case generated == "BIGINT" && declared != "bigint":
		return "integer", nil
	case generated != "VARCHAR":
		return strings.ToLower(generated), nil
	case declared == "":
		return "", fmt.Errorf("%s has no type for column %s", s.Name, column)
	}
	return declared, nil
}

// Query is a query of a suite.
type Query struct {
	Number int
	SQL    string
}

func (s *Suite) fixed(q Query) (Query, error) {
	q.SQL = strings.TrimRight(q.SQL, "; \t\r\n")
	for _, f := range s.fixes {
		if f.query != q.Number {
			continue
		}
		if !strings.Contains(q.SQL, f.old) {
			return q, fmt.Errorf("%s query %d does not contain %q", s.Name, q.Number, f.old)
		}
		q.SQL = strings.ReplaceAll(q.SQL, f.old, f.new)
	}
	return q, nil
}
