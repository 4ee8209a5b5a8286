create table customer as select g as id, g as tenure, g * 2.5 as spend, g % 3 as calls, g % 2 as "left" from generate_series(1, 20) g;
create table prospect as select id, tenure, spend, calls from customer;
