package querygrid

import "testing"

func TestNamesWithCapitals(t *testing.T) {
	here, remote := linked(t)
	remote.run(`CREATE SCHEMA "Shop"; CREATE TABLE "Shop"."Orders" AS SELECT 1 AS "OrderId"; CREATE TABLE "Items" AS SELECT 2 AS n;
		CREATE TABLE "Twin" (n int); CREATE TABLE "TWIN" (n int)`)
	here.fails("TABLE twin@s", "42P01", "twin")
	here.fails("TABLE orders@s", "42P01", "orders")
	here.run("SET dialect = 'TD'")
	here.gives(`SEL OrderId, n FROM "Shop"."Orders"@s, Items@s`, "1|2")
}
