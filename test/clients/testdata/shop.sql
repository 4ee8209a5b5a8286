-- An ordinary PostgreSQL database. Every client starts in a copy of it, and pg_dump dumps one.
create schema sales;

create table customer (
    id serial primary key,
    name varchar(40) not null,
    email text unique,
    credit numeric(12,2) not null default 0 constraint credit_is_positive check (credit >= 0),
    joined date default current_date
);
comment on table customer is 'People who buy';
comment on column customer.credit is 'In euros';

create sequence sales.ticket start 100 increment 10;

create table sales.orders (
    id bigint generated always as identity primary key,
    customer_id integer not null references customer on delete cascade,
    ticket bigint default nextval('sales.ticket'),
    status text not null default 'open',
    placed timestamptz not null default now()
);
create index orders_by_customer on sales.orders (customer_id, placed desc);
create unique index one_open_order on sales.orders (customer_id) where status = 'open';
create index customer_by_name on customer (lower(name));

create table sales.line (
    order_id bigint references sales.orders,
    position smallint,
    item text not null,
    amount numeric(10,2) not null,
    primary key (order_id, position)
);

-- No key, so Tarn keeps this one in columns.
create table specimen (
    id integer, flag boolean, small smallint, big bigint, exact numeric(20,4), single real, wide double precision,
    code char(3), label text, bytes bytea, token uuid, day date, clock time, stamp timestamp, moment timestamptz,
    span interval, note json, facts jsonb, numbers integer[], words text[]
);

create view sales.total as
select o.id, c.name, sum(l.amount) as amount
from sales.orders o join customer c on c.id = o.customer_id left join sales.line l on l.order_id = o.id
where o.status in ('open', 'paid')
group by o.id, c.name;

create function with_tax(amount numeric, percent integer) returns numeric
language sql immutable as 'select round(amount * (100 + percent) / 100, 2)';

insert into customer (name, email, credit, joined) values
    ('Ana', 'ana@example.com', 100.50, '2024-02-29'), ('Zoë O''Neil', null, 0, '2025-01-01'), ('李雷', 'li@example.com', 7.25, null);
insert into sales.orders (customer_id, status, placed) values
    (1, 'paid', '2025-03-01 10:00+00'), (1, 'open', '2025-03-02 11:30+00'), (3, 'open', '2025-03-03 23:59:59.5+00');
insert into sales.line values (1, 1, 'tea', 4.50), (1, 2, 'cup', 12.00), (2, 1, 'pot', 30.25), (3, 1, 'tea', 4.50);
insert into specimen values (
    1, true, 32767, 9007199254740993, 1234567890123456.7891, 1.5, 0.1, 'ab', e'two\nlines, "quoted" \\ é', '\x00ff5c',
    'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '2024-02-29', '23:59:58.25', '2024-02-29 12:00:00.000001', '2024-06-01 12:00+02',
    '1 day 02:03:04.5', '{"b": 1,  "a": [true]}', '{"b": 1, "a": [true, null]}', '{1,NULL,3}', '{"a b",c}');
insert into specimen (id) values (2);

create materialized view sales.best_item as select item, count(*) as sold from sales.line group by item;

grant usage on schema sales to clerk_xxxxxxxx;
grant select, insert on sales.orders to clerk_xxxxxxxx;
grant select (name) on customer to clerk_xxxxxxxx;
grant select on sales.total to public;
