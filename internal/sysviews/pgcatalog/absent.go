package pgcatalog

import (
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// absent lists the catalogs of things that Tarn has none of. It lacks the type pg_lsn too, for which text stands.
var absent = []struct {
	name    string
	id      schema.ID
	columns string
}{
	{"pg_amop", 2602, `oid oid, amopfamily oid, amoplefttype oid, amoprighttype oid, amopstrategy int2, amoppurpose char,
		amopopr oid, amopmethod oid, amopsortfamily oid`},
	{"pg_amproc", 2603, `oid oid, amprocfamily oid, amproclefttype oid, amprocrighttype oid, amprocnum int2, amproc regproc`},
	{"pg_available_extension_versions", 12085, `name name, version text, installed bool, superuser bool, trusted bool, relocatable bool, schema name,
		requires name[], comment text`},
	{"pg_available_extensions", 12081, `name name, default_version text, installed_version text, comment text`},
	{"pg_conversion", 2607, `oid oid, conname name, connamespace oid, conowner oid, conforencoding int4, contoencoding int4,
		conproc regproc, condefault bool`},
	{"pg_enum", 3501, `oid oid, enumtypid oid, enumsortorder float4, enumlabel name`},
	{"pg_event_trigger", 3466, `oid oid, evtname name, evtevent name, evtowner oid, evtfoid oid, evtenabled char, evttags text[]`},
	{"pg_inherits", 2611, `inhrelid oid, inhparent oid, inhseqno int4, inhdetachpending bool`},
	{"pg_largeobject", 2613, `loid oid, pageno int4, data bytea`},
	{"pg_largeobject_metadata", 2995, `oid oid, lomowner oid, lomacl aclitem[]`},
	{"pg_parameter_acl", 6243, `oid oid, parname text, paracl aclitem[]`},
	{"pg_partitioned_table", 3350, `partrelid oid, partstrat char, partnatts int2, partdefid oid, partattrs int2vector, partclass oidvector,
		partcollation oidvector, partexprs pg_node_tree`},
	{"pg_prepared_xacts", 12090, `transaction xid, gid text, prepared timestamptz, owner name, database name`},
	{"pg_publication", 6104, `oid oid, pubname name, pubowner oid, puballtables bool, pubinsert bool, pubupdate bool, pubdelete bool,
		pubtruncate bool, pubviaroot bool, pubgencols char`},
	{"pg_publication_namespace", 6237, `oid oid, pnpubid oid, pnnspid oid`},
	{"pg_publication_rel", 6106, `oid oid, prpubid oid, prrelid oid, prqual pg_node_tree, prattrs int2vector`},
	{"pg_publication_tables", 12068, `pubname name, schemaname name, tablename name, attnames name[], rowfilter text`},
	{"pg_range", 3541, `rngtypid oid, rngsubtype oid, rngmultitypid oid, rngcollation oid, rngsubopc oid, rngcanonical regproc,
		rngsubdiff regproc`},
	{"pg_replication_slots", 12261, `slot_name name, plugin name, slot_type text, datoid oid, database name, temporary bool, active bool,
		active_pid int4, xmin xid, catalog_xmin xid, restart_lsn text, confirmed_flush_lsn text, wal_status text, safe_wal_size int8,
		two_phase bool, two_phase_at text, inactive_since timestamptz, conflicting bool, invalidation_reason text, failover bool, synced bool`},
	{"pg_rules", 12023, `schemaname name, tablename name, rulename name, definition text`},
	{"pg_seclabel", 3596, `objoid oid, classoid oid, objsubid int4, provider text, label text`},
	{"pg_seclabels", 12099, `objoid oid, classoid oid, objsubid int4, objtype text, objnamespace oid, objname text, provider text,
		label text`},
	{"pg_shseclabel", 3592, `objoid oid, classoid oid, provider text, label text`},
	{"pg_stat_progress_analyze", 12309, `pid int4, datid oid, datname name, relid oid, phase text, sample_blks_total int8,
		sample_blks_scanned int8, ext_stats_total int8, ext_stats_computed int8, child_tables_total int8, child_tables_done int8,
		current_child_table_relid oid, delay_time float8`},
	{"pg_stat_progress_basebackup", 12329, `pid int4, phase text, backup_total int8, backup_streamed int8, tablespaces_total int8,
		tablespaces_streamed int8`},
	{"pg_stat_progress_cluster", 12319, `pid int4, datid oid, datname name, relid oid, command text, phase text, cluster_index_relid oid,
		heap_tuples_scanned int8, heap_tuples_written int8, heap_blks_total int8, heap_blks_scanned int8, index_rebuild_count int8`},
	{"pg_stat_progress_copy", 12333, `pid int4, datid oid, datname name, relid oid, command text, type text, bytes_processed int8,
		bytes_total int8, tuples_processed int8, tuples_excluded int8, tuples_skipped int8`},
	{"pg_stat_progress_create_index", 12324, `pid int4, datid oid, datname name, relid oid, index_relid oid, command text, phase text,
		lockers_total int8, lockers_done int8, current_locker_pid int8, blocks_total int8, blocks_done int8, tuples_total int8,
		tuples_done int8, partitions_total int8, partitions_done int8`},
	{"pg_stat_progress_vacuum", 12314, `pid int4, datid oid, datname name, relid oid, phase text, heap_blks_total int8,
		heap_blks_scanned int8, heap_blks_vacuumed int8, index_vacuum_count int8, max_dead_tuple_bytes int8, dead_tuple_bytes int8,
		num_dead_item_ids int8, indexes_total int8, indexes_processed int8, delay_time float8`},
	{"pg_stat_replication", 12231, `pid int4, usesysid oid, usename name, application_name text, client_addr inet, client_hostname text,
		client_port int4, backend_start timestamptz, backend_xmin xid, state text, sent_lsn text, write_lsn text, flush_lsn text,
		replay_lsn text, write_lag interval, flush_lag interval, replay_lag interval, sync_priority int4, sync_state text,
		reply_time timestamptz`},
	{"pg_stat_user_functions", 12279, `funcid oid, schemaname name, funcname name, calls int8, total_time float8, self_time float8`},
	{"pg_statistic", 2619, `starelid oid, staattnum int2, stainherit bool, stanullfrac float4, stawidth int4, stadistinct float4,
		stakind1 int2, stakind2 int2, stakind3 int2, stakind4 int2, stakind5 int2, staop1 oid, staop2 oid, staop3 oid, staop4 oid,
		staop5 oid, stacoll1 oid, stacoll2 oid, stacoll3 oid, stacoll4 oid, stacoll5 oid, stanumbers1 float4[], stanumbers2 float4[],
		stanumbers3 float4[], stanumbers4 float4[], stanumbers5 float4[], stavalues1 anyarray, stavalues2 anyarray, stavalues3 anyarray,
		stavalues4 anyarray, stavalues5 anyarray`},
	{"pg_statistic_ext", 3381, `oid oid, stxrelid oid, stxname name, stxnamespace oid, stxowner oid, stxkeys int2vector,
		stxstattarget int2, stxkind char[], stxexprs pg_node_tree`},
	{"pg_subscription", 6100, `oid oid, subdbid oid, subskiplsn text, subname name, subowner oid, subenabled bool, subbinary bool,
		substream char, subtwophasestate char, subdisableonerr bool, subpasswordrequired bool, subrunasowner bool, subfailover bool,
		subconninfo text, subslotname name, subsynccommit text, subpublications text[], suborigin text`},
	{"pg_subscription_rel", 6102, `srsubid oid, srrelid oid, srsubstate char, srsublsn text`},
	{"pg_transform", 3576, `oid oid, trftype oid, trflang oid, trffromsql regproc, trftosql regproc`},
	{"pg_trigger", 2620, `oid oid, tgrelid oid, tgparentid oid, tgname name, tgfoid oid, tgtype int2, tgenabled char,
		tgisinternal bool, tgconstrrelid oid, tgconstrindid oid, tgconstraint oid, tgdeferrable bool, tginitdeferred bool, tgnargs int2,
		tgattr int2vector, tgargs bytea, tgqual pg_node_tree, tgoldtable name, tgnewtable name`},
	{"pg_ts_config", 3602, `oid oid, cfgname name, cfgnamespace oid, cfgowner oid, cfgparser oid`},
	{"pg_ts_config_map", 3603, `mapcfg oid, maptokentype int4, mapseqno int4, mapdict oid`},
	{"pg_ts_dict", 3600, `oid oid, dictname name, dictnamespace oid, dictowner oid, dicttemplate oid, dictinitoption text`},
	{"pg_ts_parser", 3601, `oid oid, prsname name, prsnamespace oid, prsstart regproc, prstoken regproc, prsend regproc,
		prsheadline regproc, prslextype regproc`},
	{"pg_ts_template", 3764, `oid oid, tmplname name, tmplnamespace oid, tmplinit regproc, tmpllexize regproc`},
	{"pg_user_mapping", 1418, `oid oid, umuser oid, umserver oid, umoptions text[]`},
	{"pg_user_mappings", 12338, `umid oid, srvid oid, srvname name, umuser oid, usename name, umoptions text[]`},
}

func init() {
	for _, t := range absent {
		add(t.name, t.id, dictionary.Table{Columns: t.columns})
	}
	// No oid is that of a trigger, an extended statistic and so on. A table's partitions are not relations.
	for _, signature := range []string{
		"pg_get_triggerdef(oid) text", "pg_get_triggerdef(oid, bool) text",
		"pg_get_statisticsobjdef(oid) text", "pg_get_statisticsobjdef_columns(oid) text", "pg_get_statisticsobjdef_expressions(oid) text[]",
		"pg_get_partkeydef(oid) text", "pg_get_partition_constraintdef(oid) text", "pg_partition_root(regclass) regclass",
		"pg_get_replica_identity_index(regclass) regclass", "pg_relation_filepath(regclass) text",
		"pg_conversion_is_visible(oid) bool", "pg_statistics_obj_is_visible(oid) bool", "pg_ts_config_is_visible(oid) bool",
		"pg_ts_dict_is_visible(oid) bool", "pg_ts_parser_is_visible(oid) bool", "pg_ts_template_is_visible(oid) bool",
	} {
		addConstant(signature, types.Null)
	}
	noRows := func(*dict, []types.Value, func(row)) error { return nil }
	dictionary.AddSetFunction("pg_partition_ancestors(regclass) regclass", "relid regclass", noRows)
	dictionary.AddSetFunction("pg_partition_tree(regclass) regclass", "relid regclass, parentrelid regclass, isleaf bool, level int4", noRows)
	dictionary.AddSetFunction("pg_available_extensions() name", "name name, default_version text, comment text", noRows)
	addConstant("age(xid) int4", types.NewInt(0)) // Nothing wraps around, so no row is ever old.
	addConstant("pg_trigger_depth() int4", types.NewInt(0))
	addConstant("pg_stat_clear_snapshot() void", types.NewString("")) // No statement keeps one.
	addConstant("pg_is_in_recovery() bool", types.NewBool(false))
}
