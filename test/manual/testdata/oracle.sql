set dialect = 'ora';
create table dept (id number, name varchar2(20));
create table emp (id number, boss number, dept number, name varchar2(20), hired date);
