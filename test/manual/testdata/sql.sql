create table sale (shop int, day date, amount int);
create table archive (like sale);
