create table sales (sold date);
