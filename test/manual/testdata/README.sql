\copy (values ('sold', 'shop', 'amount'), ('2027-01-02', 'Leeds', '9.50')) to sale.csv csv
