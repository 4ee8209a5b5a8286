package demo

import (
	"context"
	"fmt"
	"time"
)

const (
	firstYear   = 2024
	quarters    = 8
	salesPerDay = 3000
)

var retailTables = []string{
	`SET client_min_messages = warning`,
	`CREATE SCHEMA IF NOT EXISTS demo`,
	`DROP TABLE IF EXISTS demo.sales, demo.stores, demo.products, demo.customers, demo.points CASCADE`,
	`CREATE TABLE demo.stores AS
	 SELECT n AS store_id, 'Store ' || n AS name, (ARRAY['North', 'South', 'West'])[1 + n * n / 7 % 3] AS region
	 FROM generate_series(1, 40) AS g(n)`,
	`CREATE TABLE demo.products AS
	 SELECT n AS product_id, 'Product ' || n AS name,
	        (ARRAY['Bakery', 'Coffee', 'Dairy', 'Garden', 'Toys'])[1 + n % 5] AS category,
	        (1.49 + n * 37 % 11 + n % 5 * 3)::numeric(8, 2) AS price
	 FROM generate_series(1, 1000) AS g(n)`,
	`CREATE TABLE demo.customers AS
	 SELECT n AS customer_id, 'Customer ' || n AS name, CASE WHEN n % 3 = 0 THEN 'member' ELSE 'guest' END AS kind
	 FROM generate_series(1, 50000) AS g(n)`,
	`CREATE TABLE demo.sales (
	   day date NOT NULL, store_id integer NOT NULL, product_id integer NOT NULL, customer_id integer NOT NULL,
	   quantity integer NOT NULL CHECK (quantity > 0), amount numeric(10, 2) NOT NULL
	 ) ORDER BY (day)`,
}

// loadQuarter takes the first day, the sales per day, the number of sales, a seed, and the largest
// quantity in tenths. A sale's columns are cut from a hash of its number.
const loadQuarter = `INSERT INTO demo.sales
SELECT day, store_id, product_id, customer_id, quantity, quantity * price
FROM (SELECT day, (1 + h %% 40)::integer AS store_id, (1 + h / 40 %% 1000)::integer AS product_id,
             (1 + h / 7 %% 50000)::integer AS customer_id, (1 + h / 40000 %% %[5]d / 10)::integer AS quantity
      FROM (SELECT DATE '%[1]s' + n / %[2]d AS day, (n + %[4]d::bigint) * (n + %[4]d) %% 1000000007 * 48271 %% 2147483647 AS h
            FROM generate_series(0, %[3]d - 1) AS g(n)) AS hashed) AS sold
JOIN demo.products USING (product_id)`

func makeRetail(ctx context.Context, s *stage) error {
	began := time.Now()
	if err := s.prepare(ctx, retailTables...); err != nil {
		return err
	}
	// One load for each quarter, as a warehouse would get them, leaves several objects to prune.
	for q := range quarters {
		first := time.Date(firstYear, time.Month(1+3*q), 1, 0, 0, 0, 0, time.UTC)
		days := int(first.AddDate(0, 3, 0).Sub(first).Hours() / 24)
		seed, basket := (q+1)*1_000_000, 30+q+[]int{0, 2, 1, 9}[q%4]
		if err := s.prepare(ctx, fmt.Sprintf(loadQuarter, first.Format(time.DateOnly), salesPerDay, days*salesPerDay, seed, basket)); err != nil {
			return err
		}
	}
	fmt.Fprintf(s.out, "\nMade the Iceberg tables sales, stores, products and customers of schema demo in %.1f s.\n", time.Since(began).Seconds())
	return s.show(ctx, `SELECT count(*) AS sales, min(day) AS first_day, max(day) AS last_day FROM demo.sales`)
}
