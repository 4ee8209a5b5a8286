create table spend (id, amount, trips) as values (1, 10.5, 2), (2, 20, 5);
create table reading (sensor, taken, heat) as values (1, timestamp '2025-03-01 09:00', 20.5);
create table click (shopper, at_ts, page) as
  values (1, timestamp '2025-03-01 09:00', 'home'), (1, '2025-03-01 09:01', 'item'), (1, '2025-03-01 09:02', 'pay');
create table touch (shopper, at_ts, event) as values (1, timestamp '2025-03-01 09:00', 'ad'), (1, '2025-03-01 09:01', 'buy');
