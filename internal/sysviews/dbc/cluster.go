package dbc

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// SessionCount is how many sessions a member has, and how many of those came through a gateway.
type SessionCount struct{ All, Relayed int }

// ClusterHost is what the views and functions of the cluster need of the session that runs a statement.
type ClusterHost interface {
	// SessionCounts leaves out the members that do not answer.
	SessionCounts(context.Context) map[member.ID]SessionCount
	AuditOperation(kind, object string)
}

func init() {
	addClusterView("clusterv", clusterRow, "clusterid text, leadername text, localmembername text, members int4, membersup int4, settled bool")
	addClusterView("clustermembersv", clusterMemberRows, `memberid int8, membername text, state text, statesince timestamptz, roles text,
		leader bool, voter bool, draining bool, peeraddress text, sqladdress text, httpaddress text, version text,
		activeamps int4, standbyamps int4, sessions int4, gatewaysessions int4`)
	addClusterView("ampsv", ampRows, "vproc int4, activemember text, standbymembers text, secondarymembers text, buildingmembers text")
	relationView{
		name: "tableskewv", covers: func(r *schema.Relation) bool { return holdsRows(r) && r.InBFS() }, rows: skewRows, live: true,
		columns: "vproc int4, membername text, rowcount int8, currentperm int8, rowshare float8, skewfactor float8",
	}.add()

	addOperation("drain", func(ctx context.Context, c member.Cluster, id member.ID) error { return c.Drain(ctx, id, true) })
	addOperation("undrain", func(ctx context.Context, c member.Cluster, id member.ID) error { return c.Drain(ctx, id, false) })
	addOperation("remove", func(ctx context.Context, c member.Cluster, id member.ID) error { return c.Remove(ctx, id) })
}

func membersOf(d *dictionary.Dictionary) member.Cluster { return d.Scope().Txn.Manager().Members() }

func seesCluster(d *dictionary.Dictionary) bool {
	return d.Rights().Superuser || d.Rights().Inherits(catalog.ReadAllStats)
}

func addClusterView(name string, rows func(*dictionary.Dictionary, member.Status, emit), columns string) {
	add(dictionary.Table{Name: name, Columns: columns, Live: true, Rows: func(d *dictionary.Dictionary, emit emit) error {
		if seesCluster(d) {
			rows(d, membersOf(d).Status(), emit)
		}
		return nil
	}})
}

// memberNames is NULL if there are none.
func memberNames(ids ...member.ID) any {
	var names []string
	for _, id := range ids {
		if id != 0 {
			names = append(names, id.String())
		}
	}
	return dictionary.OrNull(strings.Join(names, ", "))
}

func clusterRow(d *dictionary.Dictionary, s member.Status, emit emit) {
	up := 0
	for _, m := range s.Members {
		if m.Up {
			up++
		}
	}
	emit(row{dictionary.OrNull(s.Cluster), memberNames(s.Leader), memberNames(membersOf(d).Self()), len(s.Members), up, s.Settled})
}

func memberState(m member.Info) string {
	switch {
	case !m.Up:
		return "DOWN"
	case m.Drained:
		return "DRAINED"
	case m.Draining:
		return "DRAINING"
	}
	return "UP"
}

func clusterMemberRows(d *dictionary.Dictionary, s member.Status, emit emit) {
	counts := d.Host().(ClusterHost).SessionCounts(d.Context())
	for _, m := range s.Members {
		roles := "CN"
		if m.ID == s.Leader {
			roles = "CN, GTM, CM, CCN"
		}
		var active, standby int
		for _, amp := range s.AMPs {
			if amp.Active() == m.ID {
				active++
			} else if slices.Contains(amp.Standbys(), m.ID) {
				standby++
			}
		}
		var sessions, relayed any
		if count, answered := counts[m.ID]; answered {
			sessions, relayed = count.All, count.Relayed
		}
		emit(row{
			int64(m.ID), m.ID.String(), memberState(m), dictionary.OrNull(m.Since), roles, m.ID == s.Leader, m.Voter, m.Draining,
			dictionary.OrNull(m.Peer), dictionary.OrNull(m.SQL), dictionary.OrNull(m.HTTP), dictionary.OrNull(m.Release), active, standby, sessions, relayed,
		})
	}
}

func ampRows(_ *dictionary.Dictionary, s member.Status, emit emit) {
	for i, amp := range s.AMPs {
		emit(row{i, memberNames(amp.Active()), memberNames(amp.Standbys()...), memberNames(amp.Secondary...), memberNames(amp.Building...)})
	}
}

// skewRows gives each AMP's share of a table's rows, and Teradata's skew factor: by how much the average AMP falls short of the fullest.
func skewRows(d *dictionary.Dictionary, t *schema.Relation, emit emit) error {
	if !readsAll(d, t) {
		return nil
	}
	bytes, rows, err := measureAMPs(d, t)
	if err != nil {
		return err
	}
	var total float64
	for _, n := range rows {
		total += float64(n)
	}
	percent := func(part, whole float64) float64 { return math.Round(part/max(whole, 1)*10_000) / 100 }
	fullest := float64(slices.Max(rows[:]))
	for i, amp := range membersOf(d).Status().AMPs {
		var holder any
		if seesCluster(d) {
			holder = memberNames(amp.Active())
		}
		emit(row{i, holder, rows[i], bytes[i], percent(float64(rows[i]), total), percent(fullest-total/float64(len(rows)), fullest)})
	}
	return nil
}

// addOperation defines a function that acts on a member at once, whatever becomes of its transaction, and returns the member's name.
func addOperation(verb string, act func(context.Context, member.Cluster, member.ID) error) {
	dictionary.AddFunction("tarn_"+verb+"_member(text) text", func(d *dictionary.Dictionary, args []types.Value) (types.Value, error) {
		if !d.Rights().Superuser {
			return types.Null, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied: only a superuser may %s a member", verb)
		}
		m, err := membersOf(d).Status().Find(args[0].Str())
		if err == nil {
			err = act(d.Context(), membersOf(d), m.ID)
		}
		if err != nil {
			return types.Null, err
		}
		d.Host().(ClusterHost).AuditOperation(strings.ToUpper(verb)+" MEMBER", m.ID.String())
		return types.NewString(m.ID.String()), nil
	}, dictionary.Volatile)
}
