\set VERBOSITY sqlstate
\echo == copy out
\copy (select * from customer order by id) to pstdout with (format csv, header)
\copy (select id, label, bytes, words from specimen order by id) to pstdout
\echo == copy through files
create table twin (like specimen);
\copy specimen to specimen.csv with (format csv, header)
\copy twin from specimen.csv with (format csv, header match)
\copy specimen to specimen.txt
\copy twin from specimen.txt
\copy specimen to specimen.bin with (format binary)
\copy twin from specimen.bin with (format binary)
select count(*), t::text from twin t group by 2 order by 2;
\echo == copy of a bad row
\copy customer (name, credit) from stdin with csv
Bo,1
Cy,lots
\.
select count(*) from customer;
\echo == gdesc
select * from specimen \gdesc
select name, credit, id + 1 as next, name || '!' from customer \gdesc
\echo == FETCH_COUNT
\set FETCH_COUNT 2
select order_id, position, item from sales.line order by 1, 2;
\unset FETCH_COUNT
\echo == bind and gset
select name from customer where id = $1 \bind 2 \gset
\echo :name
\echo == gexec
select format('select count(*) from %I.%I', schemaname, tablename) from pg_tables where schemaname = 'sales' order by 1 \gexec
\echo == ON_ERROR_ROLLBACK
\set ON_ERROR_ROLLBACK on
begin;
update customer set credit = 1 where id = 2;
update customer set credit = -1 where id = 2;
commit;
select credit from customer where id = 2;
