package worker

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarn-db/tarn/internal/node/workproto"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// engine is the process's DuckDB, and what earlier tasks have left in it.
type engine struct {
	db        duckdb.Database
	conn      duckdb.Connection
	launcher  duckdb.PreparedStatement
	plans     *plans
	settings  map[string]string // The SQL value that each changeable setting was last given.
	attached  map[string]attachment
	callbacks map[string]bool   // Those registered, by name.
	sets      map[string]*idSet // By their queries.
	setBytes  int
	zone      zone
	spill     string
	tasks     int64
	damaged   bool
	trimmed   atomic.Bool // The memory limit is no longer as in settings.
}

// fixedSettings are given as the engine opens.
var fixedSettings = map[string]string{
	"autoinstall_known_extensions": "false",
	"autoload_known_extensions":    "false",
	"allow_community_extensions":   "false",
	"allow_persistent_secrets":     "false",
	"threads":                      "1",    // Each task says how many it can afford. The engine's own count would ignore the cores that this process is confined to.
	"pin_threads":                  "off",  // Every worker would pick the same cores.
	"allocator_background_threads": "true", // Freed memory returns to the system while the worker is idle.
}

// changeableSettings are those that stay open once the configuration is locked.
var changeableSettings = []string{
	"memory_limit", "threads", "TimeZone", "preserve_insertion_order", "max_expression_depth", "disabled_optimizers",
}

// streamingBuffer is how much of a result each of the engine's threads may make ahead of
// its reader. More keeps them no busier, and the first rows wait until it is full.
const streamingBuffer = 512 << 10

func openEngine(start *workproto.Start) (*engine, error) {
	e := &engine{spill: start.Spill, plans: newPlans(), settings: map[string]string{}, attached: map[string]attachment{}, callbacks: map[string]bool{}}
	var config duckdb.Config
	if duckdb.CreateConfig(&config) != duckdb.StateSuccess {
		return nil, errors.New("the engine has no configuration")
	}
	defer duckdb.DestroyConfig(&config)
	for name, value := range fixedSettings {
		if duckdb.SetConfig(config, name, value) != duckdb.StateSuccess {
			return nil, fmt.Errorf("the engine refuses setting %s", name)
		}
	}
	var message string
	if duckdb.OpenExt(":memory:", &e.db, config, &message) != duckdb.StateSuccess || duckdb.Connect(e.db, &e.conn) != duckdb.StateSuccess {
		return nil, fmt.Errorf("opening the engine: %s", message)
	}
	if err := errors.Join(e.registerInputs(), e.registerSets()); err != nil {
		return nil, err
	}
	if err := e.prepareLauncher(); err != nil {
		return nil, err
	}
	return e, e.exec(slices.Concat(function.EngineSettings, []string{
		"SET disabled_optimizers = 'join_elimination'", // It fails an assertion on DISTINCT over correlated grouping sets.
		"SET VARIABLE disabled_optimizers = current_setting('disabled_optimizers')",
		"SET streaming_buffer_size = " + quoteBytes(streamingBuffer*int64(governor.Cores)),
		"SET temp_directory = " + workproto.QuoteText(start.Spill),
		"SET allowed_directories = " + quoteList(start.Folders),
		"SET allowed_configs = " + quoteList(changeableSettings),
		"SET enable_external_access = false",
		"SET lock_configuration = true",
	})...)
}

// exec runs statements whose results are not wanted, up to the first that fails.
func (e *engine) exec(statements ...string) error {
	for _, sql := range statements {
		var result duckdb.Result
		duckdb.Query(e.conn, sql, &result)
		err := resultError(&result)
		duckdb.DestroyResult(&result)
		if err != nil {
			return err
		}
	}
	return nil
}

func resultError(result *duckdb.Result) error {
	if text := duckdb.ResultError(result); text != "" {
		return parseEngineError(text)
	}
	return nil
}

// set changes a setting, unless it has that value: a SET costs as much as a small query.
func (e *engine) set(name, value string) error {
	if e.settings[name] == value {
		return nil
	}
	delete(e.settings, name)
	if err := e.exec("SET " + name + " = " + value); err != nil {
		return err
	}
	e.settings[name] = value
	return nil
}

// limitMemory evicts buffers down to the limit, and returns their memory to the system.
func (e *engine) limitMemory(limit int64) error {
	if limit == 0 {
		return nil
	}
	if e.trimmed.Swap(false) {
		delete(e.settings, "memory_limit")
	}
	threads := min(max(int(limit/workproto.MemoryPerThread), 1), governor.Cores)
	err := errors.Join(e.set("memory_limit", quoteBytes(limit)), e.set("threads", strconv.Itoa(threads)))
	e.damaged = e.damaged || err != nil
	return err
}

// trim lowers the memory limit while a task runs. If the engine cannot comply, the pool deals with what it then uses.
func (e *engine) trim(limit int64) {
	aside := &engine{}
	if duckdb.Connect(e.db, &aside.conn) == duckdb.StateSuccess {
		defer duckdb.Disconnect(&aside.conn)
		_ = aside.exec("SET memory_limit = " + quoteBytes(limit))
		e.trimmed.Store(true)
	}
}

func quoteBytes(n int64) string { return fmt.Sprintf("'%dB'", n) }

func quoteList(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = workproto.QuoteText(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
