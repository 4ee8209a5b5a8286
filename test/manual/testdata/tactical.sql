create table hits (page int primary key, n int);
create table account (id int primary key, balance numeric(9,2));
