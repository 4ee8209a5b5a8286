\echo '== l shop_xxxxxxxx'
\l shop_xxxxxxxx
\echo '== dn'
\dn
\echo '== dn+ sales'
\dn+ sales
\echo '== d'
\d
\echo '== dt'
\dt
\echo '== dt sales.*'
\dt sales.*
\echo '== d customer'
\d customer
\echo '== d+ customer'
\d+ customer
\echo '== d+ sales.orders'
\d+ sales.orders
\echo '== d sales.line'
\d sales.line
\echo '== d+ specimen'
\d+ specimen
\echo '== di'
\di
\echo '== di sales.*'
\di sales.*
\echo '== d sales.one_open_order'
\d sales.one_open_order
\echo '== dv sales.*'
\dv sales.*
\echo '== d sales.total'
\d sales.total
\echo '== dm sales.*'
\dm sales.*
\echo '== d sales.best_item'
\d sales.best_item
\echo '== ds sales.*'
\ds sales.*
\echo '== d sales.ticket'
\d sales.ticket
\echo '== d customer_id_seq'
\d customer_id_seq
\echo '== du *_xxxxxxxx'
\du *_xxxxxxxx
\echo '== df'
\df
\echo '== sf with_tax'
\sf with_tax
\echo '== dp customer'
\dp customer
\echo '== dp sales.*'
\dp sales.*
\echo '== ddp'
\ddp
\echo '== dT'
\dT
\echo '== dD'
\dD
\echo '== dy'
\dy
\echo '== dE'
\dE
\echo '== dP'
\dP
\echo '== dX'
\dX
\echo '== dRp'
\dRp
\echo '== d missing'
\d missing
