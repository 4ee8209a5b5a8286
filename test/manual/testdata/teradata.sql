set dialect = 'td';
create table shelf (id integer not null, name varchar(10), qty integer default 0) unique primary index (id);
create table delivery (id integer, qty integer);
