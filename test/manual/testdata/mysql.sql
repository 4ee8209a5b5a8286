set dialect = 'mysql';
create table tally (sku int primary key, qty int);
create table `order` (id int, qty int, sent date);
