set dialect = 'td';
