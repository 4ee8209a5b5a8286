create authorization keys user '' password '';
create table sale (region, day, amount) as values ('emea', date '2027-01-02', 5);
select * from WRITE_NOS (on sale using location('s3://acme/sales/')) w;
select * from WRITE_NOS (on sale using location('s3://acme.s3.amazonaws.com/click/emea/monday/')) w;
select * from WRITE_NOS (on sale using location('file:///srv/drop/towns.csv/') storedas('CSV')) w;
