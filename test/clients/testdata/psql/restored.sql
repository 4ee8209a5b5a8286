\set VERBOSITY sqlstate
\echo == data
select * from customer order by id;
select * from sales.orders order by id;
select * from sales.line order by 1, 2;
select s::text from specimen s order by id;
\echo == views and functions
select *, with_tax(amount, 20) from sales.total order by id;
select * from sales.best_item order by item;
\echo == sequences go on
insert into customer (name) values ('Di') returning id, credit;
insert into sales.orders (customer_id) values (4) returning id, ticket, status;
\echo == constraints hold
insert into customer (id, name) values (1, 'same key');
insert into customer (name, email) values ('same email', 'ana@example.com');
insert into customer (name, credit) values ('in debt', -1);
insert into customer (name) values (null);
insert into sales.orders (customer_id) values (1);
insert into sales.orders (customer_id) values (99);
insert into sales.orders (id, customer_id) values (50, 2);
delete from customer where id = 4;
select count(*) from sales.orders;
\echo == definitions
\d+ customer
\d sales.orders
\d customer_id_seq
\echo == privileges
\dp customer
\dp sales.*
