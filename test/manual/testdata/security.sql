create table sale (id int, region text, amount int);
create table staff (name text, region text);
create table orders (customer text, day date);
create schema shop;
