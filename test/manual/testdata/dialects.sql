create table sale (sold date);
