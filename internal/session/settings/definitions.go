package settings

import (
	"cmp"
	"strconv"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
)

// MaxConnections bounds the sessions of a server.
const MaxConnections = 10_000

// ReservedConnections is how many of them only superusers may take.
const ReservedConnections = 3

// The settings that say who the session is.
const (
	role        = "role"
	sessionUser = "session_authorization"
	isSuperuser = "is_superuser"
	noRole      = "none"
)

const computeGroup = "compute_group"

// ResultCache names the setting that lets a session use the cache of results.
const ResultCache = "result_cache"

type definition struct {
	initial string
	form
	about          string
	spelled        string                   // Where it is not in lower case.
	quote          func(item string) string // For a list of names.
	perTransaction bool                     // It starts from the setting with "default_" before its name.
	identity       bool                     // RESET ALL and SHOW ALL pass it over.
}

func setting(initial string, f form, about string) definition {
	return definition{initial: initial, form: f, about: about}
}

// fact defines a setting that cannot be changed.
func fact(text, kind, about string) definition { return setting(text, form{kind: kind}, about) }

// only defines a setting with one behaviour, which any of these values asks for.
func only(about string, values ...string) definition {
	return setting(values[0], sameAs(values), about)
}

// inert defines a setting that cannot change a result, and that scripts written for PostgreSQL set.
func inert(initial string, f form) definition {
	return setting(initial, f, "Accepted for PostgreSQL's clients. It has no effect.")
}

func (d definition) spelledAs(name string) definition {
	d.spelled = name
	return d
}

var definitions = map[string]definition{
	role:        {initial: noRole, form: anyText, identity: true},
	sessionUser: {form: anyText, identity: true},
	isSuperuser: {initial: "off", form: form{kind: "bool"}, identity: true},

	"application_name":      setting("", label, "The client's name for itself, which pg_stat_activity shows."),
	"check_function_bodies": setting("on", boolean, "Whether CREATE FUNCTION checks the body."),
	"client_encoding":       setting("UTF8", encoding, "The encoding of the client's text."),
	"client_min_messages":   setting("notice", severity, "The least severe messages that the client is sent."),
	computeGroup:            setting(catalog.DefaultGroup, groupName, "The compute group that runs queries: a name, none, or default for the profile's or the user's."),
	"compute_split":         setting("auto", oneOf("auto", "always", "never"), "Whether a query is split among the nodes of its cluster. With auto, a small one is not."),
	"dialect":               setting(dialect.Postgres.String(), dialectName, "The SQL in which later requests are written."),
	disabledRules:           setting("", ruleNames, "The planner's rules that must not run, by name."),
	"field_mode":            setting("off", boolean, "Whether a query in Teradata's dialect applies its columns' FORMAT and TITLE phrases."),
	ResultCache:             setting("on", boolean, "Whether a query may be answered by the result of an earlier run over the same rows."),
	"row_security":          setting("on", boolean, "Whether policies filter rows. When off, a statement that they would filter fails."),
	parser.TemporalSetting:  setting("", temporalQualifier, "The temporal qualifier of statements that have none."),
	"search_path":           {initial: `"$user", public`, form: path, quote: parser.QuoteIdent, about: "The schemas in which a bare name is sought."},
	"timezone":              setting("UTC", zone, "The zone in which timestamps are read and printed.").spelledAs("TimeZone"),

	"idle_in_transaction_session_timeout": setting("0", duration, "How long a session may be idle in a transaction before it is ended."),
	"idle_session_timeout":                setting("0", duration, "How long a session may be idle outside a transaction before it is ended."),
	"lock_timeout":                        setting("0", duration, "How long a statement may wait for one lock."),
	"statement_timeout":                   setting("0", duration, "How long a statement may run."),
	"transaction_timeout":                 setting("0", duration, "How long a transaction may last before its session is ended."),

	"default_transaction_isolation":  setting("read committed", isolation, "The isolation level of later transactions."),
	"default_transaction_read_only":  setting("off", boolean, "Whether later transactions may only read."),
	"default_transaction_deferrable": inert("off", boolean),
	"transaction_isolation":          {form: isolation, perTransaction: true, about: "The isolation level of this transaction."},
	"transaction_read_only":          {form: boolean, perTransaction: true, about: "Whether this transaction may only read."},
	"transaction_deferrable":         {form: boolean, perTransaction: true, about: inert("", boolean).about},

	"array_nulls":                 setting("on", always(true), "Whether NULL in an array's text is a null."),
	"bytea_output":                only("How bytea is printed.", "hex"),
	"datestyle":                   setting("ISO, MDY", dateStyle, "How dates are printed and read.").spelledAs("DateStyle"),
	"default_table_access_method": only("PostgreSQL's name for an ordinary table.", "heap"),
	"default_tablespace":          only("Where tables are made. There are no tablespaces.", "", "pg_default"),
	"default_with_oids":           setting("off", always(false), "Whether rows have object ids."),
	"extra_float_digits":          setting("1", floatDigits, "Above 0, a float prints as the shortest text that reads back exactly."),
	"intervalstyle":               only("How intervals are printed.", "postgres").spelledAs("IntervalStyle"),
	"lc_messages":                 only("The locale of messages.", englishLocales...),
	"lc_monetary":                 only("The locale of amounts of money.", plainLocales...),
	"lc_numeric":                  only("The locale of numbers.", plainLocales...),
	"lc_time":                     only("The locale of the names of months and days.", englishLocales...),
	"log_min_duration_statement":  only("How slow a statement must be to be logged. None is.", "-1"),
	"log_statement":               only("The statements that are logged. Definitions are in dbc.AuditV.", "none"),
	"password_encryption":         only("How passwords are kept.", "scram-sha-256"),
	"quote_all_identifiers":       setting("off", always(false), "Whether printed definitions quote every name."),
	"session_replication_role":    only("The session's part in replication.", "origin"),
	"standard_conforming_strings": setting("on", always(true), "Whether a backslash in a plain string is only a backslash."),
	"temp_file_limit":             only("The most bytes that a session may spill.", "-1"),
	"temp_tablespaces":            only("Where temporary tables are made. There are no tablespaces.", "", "pg_default"),
	"transform_null_equals":       setting("off", always(false), "Whether x = NULL means x IS NULL."),

	"block_size":                     fact("8192", "integer", "The bytes in a page, as the catalogs count pages."),
	"in_hot_standby":                 fact("off", "bool", "Whether the server is a standby."),
	"integer_datetimes":              fact("on", "bool", "Whether binary timestamps are integers."),
	"lc_collate":                     fact("C", "string", "The order of text."),
	"lc_ctype":                       fact("C.UTF-8", "string", "The classes of characters."),
	"max_connections":                fact(strconv.Itoa(MaxConnections), "integer", "The most sessions at once."),
	"max_function_args":              fact("100", "integer", "The most arguments that a client should give a function."),
	"max_identifier_length":          fact("63", "integer", "The most bytes in a name."),
	"max_index_keys":                 fact("32", "integer", "The most columns that a client should give an index."),
	"max_prepared_transactions":      fact("0", "integer", "The most transactions that PREPARE TRANSACTION may keep."),
	"scram_iterations":               fact("4096", "integer", "The rounds of hashing in a new password's verifier."),
	"server_encoding":                fact("UTF8", "string", "The encoding of stored text."),
	"server_version":                 fact("18.0 (Tarn)", "string", "The version of PostgreSQL that the server answers as."),
	"server_version_num":             fact("180000", "integer", "That version as a number."),
	"superuser_reserved_connections": fact(strconv.Itoa(ReservedConnections), "integer", "The sessions that only superusers may take."),

	"client_connection_check_interval": inert("0", duration),
	"constraint_exclusion":             inert("partition", oneOf("partition", "on", "off")),
	"cpu_index_tuple_cost":             inert("0.005", cost),
	"cpu_operator_cost":                inert("0.0025", cost),
	"cpu_tuple_cost":                   inert("0.01", cost),
	"cursor_tuple_fraction":            inert("0.1", cost),
	"deadlock_timeout":                 inert("1s", duration),
	"default_statistics_target":        inert("100", integer(1, 10_000)),
	"default_toast_compression":        inert("pglz", oneOf("pglz", "lz4")),
	"effective_cache_size":             inert("4GB", memory),
	"effective_io_concurrency":         inert("16", integer(0, 1000)),
	"enable_async_append":              inert("on", boolean),
	"enable_bitmapscan":                inert("on", boolean),
	"enable_distinct_reordering":       inert("on", boolean),
	"enable_gathermerge":               inert("on", boolean),
	"enable_group_by_reordering":       inert("on", boolean),
	"enable_hashagg":                   inert("on", boolean),
	"enable_hashjoin":                  inert("on", boolean),
	"enable_incremental_sort":          inert("on", boolean),
	"enable_indexonlyscan":             inert("on", boolean),
	"enable_indexscan":                 inert("on", boolean),
	"enable_material":                  inert("on", boolean),
	"enable_memoize":                   inert("on", boolean),
	"enable_mergejoin":                 inert("on", boolean),
	"enable_nestloop":                  inert("on", boolean),
	"enable_parallel_append":           inert("on", boolean),
	"enable_parallel_hash":             inert("on", boolean),
	"enable_partition_pruning":         inert("on", boolean),
	"enable_partitionwise_aggregate":   inert("off", boolean),
	"enable_partitionwise_join":        inert("off", boolean),
	"enable_presorted_aggregate":       inert("on", boolean),
	"enable_self_join_elimination":     inert("on", boolean),
	"enable_seqscan":                   inert("on", boolean),
	"enable_sort":                      inert("on", boolean),
	"enable_tidscan":                   inert("on", boolean),
	"escape_string_warning":            inert("on", boolean),
	"from_collapse_limit":              inert("8", integer(1, maxInteger)),
	"geqo":                             inert("on", boolean),
	"hash_mem_multiplier":              inert("2", cost),
	"jit":                              inert("off", boolean),
	"jit_above_cost":                   inert("100000", cost),
	"join_collapse_limit":              inert("8", integer(1, maxInteger)),
	"maintenance_work_mem":             inert("64MB", memory),
	"max_parallel_maintenance_workers": inert("2", integer(0, 1024)),
	"max_parallel_workers":             inert("8", integer(0, 1024)),
	"max_parallel_workers_per_gather":  inert("2", integer(0, 1024)),
	"parallel_leader_participation":    inert("on", boolean),
	"parallel_setup_cost":              inert("1000", cost),
	"parallel_tuple_cost":              inert("0.1", cost),
	"plan_cache_mode":                  inert("auto", oneOf("auto", "force_generic_plan", "force_custom_plan")),
	"random_page_cost":                 inert("4", cost),
	"seq_page_cost":                    inert("1", cost),
	"synchronize_seqscans":             inert("on", boolean),
	"synchronous_commit":               inert("on", durability),
	"temp_buffers":                     inert("8MB", memory),
	"track_io_timing":                  inert("off", boolean),
	"work_mem":                         inert("4MB", memory),
	"xmloption":                        inert("content", oneOf("content", "document")),
}

var (
	plainLocales   = []string{"C", "POSIX", "C.UTF-8", "C.UTF8"}
	englishLocales = append([]string{"C", "en_US.UTF-8", "en_US.UTF8", "en_US"}, plainLocales[1:]...)
)

// tracked are the settings whose changes PostgreSQL's clients expect to be told of.
var tracked = [...]string{
	"application_name", "client_encoding", "datestyle", "default_transaction_read_only", "dialect", "in_hot_standby",
	"integer_datetimes", "intervalstyle", isSuperuser, "scram_iterations", "search_path", "server_encoding",
	"server_version", sessionUser, "standard_conforming_strings", "timezone",
}

var defaults = func() map[string]value {
	values := map[string]value{}
	for name, d := range definitions {
		values[name] = value{text: d.initial}
		if d.parse != nil && !d.perTransaction {
			values[name], _ = d.parse(d.initial)
		}
	}
	return values
}()

func spelling(name string) string { return cmp.Or(definitions[name].spelled, name) }
