create table sale (id int, day date);
insert into sale values (1, '2027-01-02');
select * from WRITE_NOS (on sale using location('s3://acme/raw/') storedas('CSV')) w;
