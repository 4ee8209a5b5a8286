create schema shop;
create table shop.ticket (id int primary key, fee int constraint fair check (fee > 0));
