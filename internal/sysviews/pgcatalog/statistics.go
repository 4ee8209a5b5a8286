package pgcatalog

import (
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// padded fills a row up with NULL, for the counters that Tarn does not keep.
func padded(columns string, known ...any) row {
	return append(known, make(row, strings.Count(columns, ",")+1-len(known))...)
}

// addCounters registers the views of all, of system and of users' relations. System relations have no counters.
func addCounters(pattern string, ids [3]schema.ID, columns string, rows func(d *dict, r *schema.Relation, emit func(known ...any))) {
	for i, whose := range []string{"all", "sys", "user"} {
		t := dictionary.Table{Columns: columns}
		if whose != "sys" {
			t.RelationKeys, t.NameKeys = keys("relid"), keys("relname")
			t.OfRelation = each(func(d *dict, r *schema.Relation, emit func(row)) {
				rows(d, r, func(known ...any) { emit(padded(columns, known...)) })
			})
		}
		add(strings.Replace(pattern, "*", whose, 1), ids[i], t)
	}
}

func init() {
	const table, index = "relid oid, schemaname name, relname name, ", "relid oid, indexrelid oid, schemaname name, relname name, indexrelname name, "
	named := func(listed func(*schema.Relation) bool) func(*dict, *schema.Relation, func(...any)) {
		return func(d *dict, r *schema.Relation, emit func(...any)) {
			if listed(r) {
				emit(r.ID, schemaName(d, r.Schema), r.Name)
			}
		}
	}
	indexes := func(d *dict, t *schema.Relation, emit func(...any)) {
		for _, index := range Indexes(d, t) {
			emit(t.ID, index.OID, schemaName(d, t.Schema), t.Name, index.Name)
		}
	}
	addCounters("pg_stat_*_tables", [3]schema.ID{12146, 12156, 12165}, table+`seq_scan int8, last_seq_scan timestamptz, seq_tup_read int8,
		idx_scan int8, last_idx_scan timestamptz, idx_tup_fetch int8, n_tup_ins int8, n_tup_upd int8, n_tup_del int8, n_tup_hot_upd int8,
		n_tup_newpage_upd int8, n_live_tup int8, n_dead_tup int8, n_mod_since_analyze int8, n_ins_since_vacuum int8,
		last_vacuum timestamptz, last_autovacuum timestamptz, last_analyze timestamptz, last_autoanalyze timestamptz,
		vacuum_count int8, autovacuum_count int8, analyze_count int8, autoanalyze_count int8,
		total_vacuum_time float8, total_autovacuum_time float8, total_analyze_time float8, total_autoanalyze_time float8`,
		func(d *dict, t *schema.Relation, emit func(...any)) {
			const countersBefore = 11
			live := dictionary.Late(func(d *dict) (any, error) {
				rows, err := rowCount(d, t)
				return choose(rows < 0, types.Null, types.NewInt(rows)), err
			})
			if t.IsTable() {
				emit(append(append(row{t.ID, schemaName(d, t.Schema), t.Name}, make(row, countersBefore)...), live)...)
			}
		})
	addCounters("pg_stat_*_indexes", [3]schema.ID{12187, 12192, 12196}, index+"idx_scan int8, last_idx_scan timestamptz, idx_tup_read int8, idx_tup_fetch int8", indexes)
	addCounters("pg_statio_*_tables", [3]schema.ID{12174, 12179, 12183}, table+`heap_blks_read int8, heap_blks_hit int8, idx_blks_read int8, idx_blks_hit int8,
		toast_blks_read int8, toast_blks_hit int8, tidx_blks_read int8, tidx_blks_hit int8`, named((*schema.Relation).IsTable))
	addCounters("pg_statio_*_indexes", [3]schema.ID{12200, 12205, 12209}, index+"idx_blks_read int8, idx_blks_hit int8", indexes)
	addCounters("pg_statio_*_sequences", [3]schema.ID{12213, 12218, 12222}, table+"blks_read int8, blks_hit int8",
		named(func(r *schema.Relation) bool { return r.Sequence != nil }))

	const databaseColumns = `datid oid, datname name, numbackends int4, xact_commit int8, xact_rollback int8, blks_read int8, blks_hit int8,
		tup_returned int8, tup_fetched int8, tup_inserted int8, tup_updated int8, tup_deleted int8, conflicts int8, temp_files int8, temp_bytes int8,
		deadlocks int8, checksum_failures int8, checksum_last_failure timestamptz, blk_read_time float8, blk_write_time float8,
		session_time float8, active_time float8, idle_in_transaction_time float8, sessions int8, sessions_abandoned int8, sessions_fatal int8,
		sessions_killed int8, parallel_workers_to_launch int8, parallel_workers_launched int8, stats_reset timestamptz`
	add("pg_stat_database", 12270, dictionary.Table{Columns: databaseColumns, Rows: general(func(d *dict, emit func(row)) {
		for _, db := range d.Databases() {
			emit(padded(databaseColumns, db.ID, db.Name, dictionary.Late(func(d *dict) (any, error) { return sessionsIn(d, db.ID) })))
		}
	})})
	for _, counter := range []string{"numscans", "tuples_returned", "tuples_fetched", "tuples_inserted", "tuples_updated", "tuples_deleted", "dead_tuples"} {
		addConstant("pg_stat_get_"+counter+"(oid) int8", types.Null)
	}
	add("pg_stats", 12053, dictionary.Table{Columns: statsColumns, NameKeys: keys("tablename"), OfRelation: statsRows, Live: true})
}

func sessionsIn(d *dict, database schema.ID) (count int, err error) {
	activity := dictionary.BuiltIn(catalog.SystemSchema, "pg_stat_activity")
	var in types.Value
	err = d.Read(&types.SystemRead{
		Table: uint64(activity.ID), Key: -1, Columns: []int{activity.IndexOf("datid")}, Into: []*types.Value{&in},
		Next: func() error {
			count += choose(schema.ID(in.Int()) == database, 1, 0)
			return nil
		},
	})
	return count, err
}

const statsColumns = `schemaname name, tablename name, attname name, inherited bool, null_frac float4, avg_width int4, n_distinct float4,
	most_common_vals anyarray, most_common_freqs float4[], histogram_bounds anyarray, correlation float4,
	most_common_elems anyarray, most_common_elem_freqs float4[], elem_count_histogram float4[],
	range_length_histogram anyarray, range_empty_frac float4, range_bounds_histogram anyarray`

// statsRows has a row for each column that the role may read, and whose distinct values have been counted.
func statsRows(d *dict, t *schema.Relation, emit func(row)) error {
	if !isMeasured(d, t) {
		return nil
	}
	all, err := d.Statistics(t)
	if err != nil {
		return err
	}
	for _, c := range t.Columns {
		s := all.Columns[c.ID]
		if s.Distinct == 0 || all.Rows == 0 || !d.Rights().HasOnColumn(t.Guard, c.ID, schema.Select) {
			continue
		}
		// As in PostgreSQL, a count that is likely to grow with the table is given as a negative share of its rows.
		distinct := float64(s.Distinct)
		if share := distinct / float64(all.Rows); share > 0.1 {
			distinct = -min(share, 1)
		}
		emit(padded(statsColumns, schemaName(d, t.Schema), t.Name, c.Name, false,
			choose[any](s.NoNulls || c.NotNull, 0, nil), choose[any](c.Type.Size() > 0, c.Type.Size(), nil), distinct))
	}
	return nil
}
