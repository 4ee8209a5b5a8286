package demo

import "context"

const starJoin = `SELECT st.region, p.category, count(*) AS sales, sum(s.amount) AS revenue
FROM demo.sales s
JOIN demo.stores st USING (store_id)
JOIN demo.products p USING (product_id)
JOIN demo.customers c USING (customer_id)
WHERE c.kind = 'member'
GROUP BY 1, 2 ORDER BY revenue DESC LIMIT 5`

const quarterlyGrowth = `SELECT quarter, revenue,
       round(100 * revenue / lag(revenue) OVER (ORDER BY quarter) - 100, 1) AS growth_percent
FROM (SELECT date_trunc('quarter', day::timestamp)::date AS quarter, sum(amount) AS revenue
      FROM demo.sales GROUP BY 1) AS quarters
ORDER BY quarter`

const rollup = `SELECT extract(year FROM day) AS year, region, sum(amount) AS revenue
FROM demo.sales JOIN demo.stores USING (store_id)
GROUP BY ROLLUP (1, 2) ORDER BY 1, 2`

const pruning = `EXPLAIN SELECT sum(amount) FROM demo.sales WHERE day BETWEEN '2025-12-18' AND '2025-12-24'`

var undrop = []string{
	`DROP TABLE demo.sales`,
	`UNDROP TABLE demo.sales`,
	`SELECT count(*) AS sales FROM demo.sales`,
}

var rowTable = []string{
	`CREATE TABLE demo.points AS
SELECT customer_id, count(*) AS points FROM demo.sales GROUP BY 1
WITH DATA UNIQUE PRIMARY INDEX (customer_id)`,
	`REPLACE MACRO demo.sell (customer integer, amount numeric(10, 2)) AS (
  INSERT INTO demo.sales VALUES (DATE '2025-12-31', 1, 1, :customer, 1, :amount);
  UPDATE demo.points SET points = points + 1 WHERE customer_id = :customer
  ELSE INSERT INTO demo.points VALUES (:customer, 1);
)`,
	`EXEC demo.sell(42, 9.99)`,
	`EXPLAIN SELECT points FROM demo.points WHERE customer_id = 42`,
}

var joinIndex = []string{
	`CREATE JOIN INDEX demo.by_customer AS SELECT customer_id, day, amount FROM demo.sales PRIMARY INDEX (customer_id)`,
	`SELECT day, amount FROM demo.sales WHERE customer_id = 42 ORDER BY day DESC LIMIT 3`,
	`EXPLAIN SELECT day, amount FROM demo.sales WHERE customer_id = 42`,
}

func travelInTime(ctx context.Context, s *stage) error {
	version, err := s.shell.Query(ctx, `SELECT max(version) FROM dbc.OFSTablesV WHERE databasename = 'demo' AND tablename = 'products'`)
	if err != nil {
		return err
	}
	return s.show(ctx,
		`BEGIN`,
		`UPDATE demo.products SET price = price * 1.10 WHERE category = 'Coffee'`,
		`UPDATE demo.products SET price = price - 1 WHERE category = 'Toys'`,
		`COMMIT`,
		`SELECT p.category, round(avg(was.price), 2) AS price_before, round(avg(p.price), 2) AS price_now
FROM demo.products p
JOIN (SELECT * FROM demo.products AS OF `+version[0][0]+`) AS was USING (product_id)
WHERE p.price <> was.price
GROUP BY 1 ORDER BY 1`)
}
