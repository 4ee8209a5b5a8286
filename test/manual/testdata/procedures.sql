set dialect = 'td';
create table stock (id integer, qty integer);
create table run_log (code integer);
