create table t (id int not null);
create table customer (id int primary key, mail text, tier int);
create table orders (id int primary key, customer int, placed date, total int, state text);
create table client (id int primary key, name text);
create table sale (id int primary key, client int, shop int, day date, amount int, state text);
