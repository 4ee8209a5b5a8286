create table sale (region text, amount int);
