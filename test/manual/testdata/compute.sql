create role analyst;
create user ann;
create table sale (region text, amount int);
