create table ticket (id int primary key);
