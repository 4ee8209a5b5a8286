create table account (id serial primary key, owner text, balance numeric);
create table audit (what text);
create table sale (shop int, amount int);
