create role loader;
create role designer;
create role analyst;
create authorization keys user '' password '';
create table returns (id bigint, amount numeric(12,2), sold date);
