package test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

// In these queries {x} is a string as it is compared, and «x» one whose blanks count. Against the reference,
// whose columns are bytewise, both are spelled out with upper and rtrim. Column w is case-blind, as are
// c, a char, and one, which has each letter in one case. Column p is case-specific, and (|x|) is compared so.
var collatedQueries = []string{
	"select id from t where {$w} $op {$s} order by 1",
	"select id from t where {$w} in ({$s}, {$s}, {$s}) order by 1",
	"select id from t where {$w} not between {$s} and {$s} order by 1",
	"select id from t where «w» like «$like» order by 1",
	"select id from t where «one» not like «$like» order by 1",
	"select id, position(«$s» in «w»), case {$w} when {$s} then 1 end, nullif({$w}, {$s}) is null from t order by 1",
	"select id from t where (|w collate pad_space|) $op (|$s|) order by 1",
	`select id from t where w collate "C" in ($s, $s) order by 1`,
	"select id from t where (|p|) $op (|$s|) order by 1",
	"select id from t order by {$w} desc, id limit 7",
	"select min(id), count(*) from t group by {$w} order by 1",
	"select min(id), count(*) from t group by {substr(w || one, 2, 3)}, (|p|) order by 1",
	"select min(id), count(*) from t group by cube ({w}, {one}) order by 1, 2",
	"select min(id), count(*) from t where id < 30 group by {w} having {w} $op {$s} order by 1",
	"select count(distinct {$w}), count(distinct (|p|)), upper(rtrim(min({$w}))), upper(rtrim(max({$w}))) from t",
	"select count(*), sum(id) from t where {w} = {$s}",
	"select count(*), sum(id) from t where «w» like «$like»",
	"select count(*) from (select distinct {$w} from t) d",
	"select upper(rtrim(x)) from (select {w} x from t where id < 25 $setop select {$w} from t where id > 20) u order by 1",
	"select id, rank() over (order by {$w}), count(*) over (partition by {$w}) from t order by 1",
	"select id, n from (select id, w, count(*) over (partition by {w}) n from t) x where w collate \"C\" = $s order by 1",
	"select a.id, b.id from t a join t b on {a.$w} = {b.$w} where a.id < 9 order by 1, 2",
	"select a.id, b.id from t a left join t b on (|a.p|) = (|b.w|) where a.id < 9 order by 1, 2",
	"select id from t where {$w} in (select {$w} from t where id < 4) order by 1",
	"select id from t a where not exists (select 1 from t b where {b.w} = {a.$w} and b.id < a.id) order by 1",
	"select id, range_n({$w} between {'a'}, {'B '}, {'e'} and {'é'}, no range) from t order by 1",
	"select id from t where {$w} >= all (select {$w} from t where id < 2) order by 1",
	"select id from t where ({w}, (|p|)) in (select {c}, (|p|) from t) order by 1",
	"select id, upper(rtrim(max({$w}) over (order by id rows 2 preceding))), upper(rtrim(least({w}, {$w}))) from t order by 1",
	"select id from t where {lower($w)} $op {$s} or {upper(one)} in ({$s}, {$s}) order by 1",
	"select id from t where {w} = any (array[{one}, {c::text}, {$s}]) order by 1",
	`with recursive r (x) as (select {w::text} from t where id < 3 union select {t.one::text} from r join t on {t.w} = {r.x})
		select upper(rtrim(x)) from r order by 1`,
}

var collatedChanges = []string{
	"update t set w = $s where {w} = {$s}",
	"update t set w = lower(w), c = upper(c) where id % 5 = 1",
	"delete from t where {$w} = {$s} and id % 3 = 0",
}

var collatedLayouts = []string{
	"create table t (%s) with (orientation = column) distribute by hash (w)",
	"create table t (%s) partition by (truncate(1, w), bucket(2, one)) order by (c)",
	"create table t (%s) primary index (w) unique index (id) index (c) index (one, p) index (p)",
	`create table t (%s, primary key (id, one)); create index on t (w desc);
		create join index totals as select w, count(*) n, sum(id) s, min(id) lo from t group by w`,
	`create table t (%s) primary index (id) partition by range_n(w between 'a', 'B', 'e', 'É' and 'éz', no range, unknown)`,
	`create table t (%s) with (orientation = column) partition by (range_n(c between 'a', 'B' and 'b_', no range, unknown),
		case_n(w < 'A_', w = 'b', w in ('é', 'Bb'), no case, unknown))`,
}

type collatedWords struct{ *rand.Rand }

func (g collatedWords) one(of ...string) string { return of[g.IntN(len(of))] }

func (g collatedWords) word(parts ...string) string {
	return "'" + g.one(parts...) + g.one(parts...) + g.one("", "", " ", "  ") + "'"
}

func (g collatedWords) any() string { return g.word("a", "A", "b", "B", "", " ", "é", "É", "_", "`") }

func (g collatedWords) rows(first, count int) string {
	var rows []string
	for id := range count {
		rows = append(rows, fmt.Sprintf("(%d, %s, %s, %s, %s)", first+id, g.one(g.any(), g.any(), g.any(), "null"), g.any(), g.any(),
			strings.ReplaceAll(g.word("a", "B", ""), " ", "")))
	}
	return "insert into t values " + strings.Join(rows, ", ")
}

var placeholder = regexp.MustCompile(`\$[a-z]+`)

func (g collatedWords) fill(form string) string {
	return placeholder.ReplaceAllStringFunc(form, func(name string) string {
		return map[string]string{
			"$w": g.one("w", "w", "c", "one"), "$s": g.any(), "$op": g.one("=", "=", "=", "<>", "<", ">=", "is distinct from"),
			"$like":  "'" + g.one("a", "B", "é", "%", "_", "`") + g.one("%", "%", "b", "A%", " %") + "'",
			"$setop": g.one("union", "intersect", "except", "intersect all", "except all"),
		}[name]
	})
}

func TestCollationsAgreeWithTheirRewriting(t *testing.T) {
	t.Parallel()
	g, server := collatedWords{rand.New(rand.NewPCG(*seed, 0))}, ownServer(t)
	admin := connect(t, server.URL("tarn"))
	run(t, admin, strings.Join(process.CreateGroup("pair", 2), ";"))
	steps := []string{g.rows(0, 40), "vacuum t"}
	for round := range 2 {
		for _, query := range collatedQueries {
			steps = append(steps, g.fill(query))
		}
		if round == 0 {
			steps = append(steps, g.rows(40, 10), g.fill(collatedChanges[0]), collatedChanges[1], g.fill(collatedChanges[2]))
		}
	}
	steps = append(steps, "select id, w, c, p, one from t order by 1")

	spelledOut := strings.NewReplacer("{", "upper(rtrim(", "}", "))", "«", "upper(", "»", ")", "(|", "rtrim(", "|)", ")", " collate pad_space", "")
	plain := strings.NewReplacer("{", "(", "}", ")", "«", "(", "»", ")", "(|", "(", "|)", ")")
	reference := connect(t, newDatabase(t, server.URL("tarn")))
	run(t, reference, "create table t (id int not null, w varchar(9), c char(5), p varchar(9), one varchar(9)) with (orientation = row)")
	var want []string
	for _, sql := range steps {
		want = append(want, answerOf(t, reference, spelledOut.Replace(sql)))
	}
	for i, layout := range append(collatedLayouts, collatedLayouts[0]) {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			conn := connect(t, newDatabase(t, server.URL("tarn")))
			run(t, conn, fmt.Sprintf(layout, "id int not null, w varchar(9) not cs, c char(5) not cs, p varchar(9) collate pad_space, one varchar(9) not cs"))
			if i == len(collatedLayouts) {
				run(t, conn, "set session compute group pair; set compute_split = always")
			}
			for at, sql := range steps {
				sql = plain.Replace(sql)
				require.Equal(t, want[at], answerOf(t, conn, sql), "%s\nover: %s", sql, layout)
			}
		})
	}
}
