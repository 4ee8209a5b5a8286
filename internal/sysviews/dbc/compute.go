package dbc

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/compute"
	"github.com/tarn-db/tarn/internal/compute/schedule"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// ComputeHost is what the views of compute groups need of the session that runs a statement.
type ComputeHost interface {
	ComputeStatus(context.Context) ([]compute.GroupStatus, error)
}

func init() {
	// Teradata also has the tables under some of its views.
	addWithTable := func(t dictionary.Table) {
		t.Schema = "dbc"
		dictionary.AddTable(t)
		t.Name += "v"
		add(t)
	}
	addWithTable(dictionary.Table{Name: "computemaps", Rows: mapRows, Columns: "computemapname text, nodecount int4, shortname text"})
	addWithTable(groupView("computegroups", groupRow, `computegroupuniqname text, querystrategy text, ownername text, monthlybudget int8,
		overbudget text, queuedrequests int4, commentstring text, createtimestamp timestamptz`))
	addWithTable(groupView("computeprofiles", computeProfileRows, `computeprofilename text, computeprofileuniqname text, computeprofilestate text,
		statereason text, computemapname text, nodecount int4, computeinstancetype text, mincomputecount int4, maxcomputecount int4,
		activecomputecount int4, scalingpolicy text, cooldownperiod float8, starttime text, endtime text,
		nextstarttime timestamptz, nextendtime timestamptz, commentstring text,
		endpoint text, authorizationname text, trinocatalog text, catalogusername text`))
	status := groupView("computestatusv", clusterRows, `computeprofilename text, instancename text, computeinstancetype text, currentstate text,
		lastreqstate text, statesince timestamptz, nodecount int4, livenodecount int4, activerequests int4, maxrequests int4`)
	status.ID = 13010 // The id that follows from its X name is another table's.
	add(status)
	add(groupView("computenodesv", nodeRows, `computeprofilename text, instancename text, slot int4, address text, pid int4, cores int4,
		memorybytes int8, cpuseconds float8, runningtasks int4, waitingtasks int4, segments int4, pendingbuilds int4, cachebytes int8, spoolbytes int8`))
	add(groupView("computeusagev", usageRows, "usagemonth date, nodeseconds float8, monthlybudget int8"))
	add(dictionary.Table{Name: "computerightsv", Rows: computeRights, Columns: "username text, computegroupname text, privilege text, grantauthority text, grantorname text"})
}

// insight is how much a role may know of a group. Each level includes those before it.
type insight int

const (
	hidden     insight = iota
	asUser             // Its definition and states.
	asOwner            // Its load and its usage.
	asOperator         // What tells of the machines: addresses, process ids, and reasons, which may quote them.
)

func insightInto(rights *schema.Rights, g *catalog.ComputeGroup) insight {
	switch {
	case rights.Superuser || rights.Inherits(catalog.ReadAllStats):
		return asOperator
	case rights.Owns(g.Guard):
		return asOwner
	case g.UsableBy(rights):
		return asUser
	}
	return hidden
}

// seenGroup is a group's definition in the statement's snapshot, and its state now.
type seenGroup struct {
	*catalog.ComputeGroup
	status  compute.GroupStatus // Empty until the definition has committed.
	insight insight
}

// only returns a cell, or NULL for a role with less insight.
func (g seenGroup) only(needs insight, cell any) any {
	if g.insight < needs {
		return nil
	}
	return cell
}

// groupView has rows for each group that the role sees, which start with the group's name.
func groupView(name string, rows func(*dictionary.Dictionary, seenGroup, emit) error, columns string) dictionary.Table {
	return dictionary.Table{Name: name, Columns: "computegroupname text, " + columns, Live: true, Rows: func(d *dictionary.Dictionary, emit emit) error {
		statuses := map[schema.ID]compute.GroupStatus{}
		all, err := d.Host().(ComputeHost).ComputeStatus(d.Context())
		if err != nil {
			return err
		}
		for _, status := range all {
			statuses[status.ID] = status
		}
		for _, g := range d.ComputeGroups() {
			if seen := (seenGroup{g, statuses[g.ID], insightInto(d.Rights(), g)}); seen.insight != hidden {
				if err := rows(d, seen, func(tail row) { emit(slices.Concat(row{g.Name}, tail)) }); err != nil {
					return err
				}
			}
		}
		return nil
	}}
}

func mapRows(_ *dictionary.Dictionary, emit emit) error {
	for _, m := range catalog.ComputeMaps {
		emit(row{m.Name, m.Nodes, m.Short})
	}
	return nil
}

func mapName(nodes int) any {
	for _, m := range catalog.ComputeMaps {
		if m.Nodes == nodes {
			return m.Name
		}
	}
	return nil
}

// uniqueName tells an object from any other that has had its name.
func uniqueName(name string, id schema.ID) string { return fmt.Sprintf("%s_%d", name, id) }

func instanceType(analytic bool) string {
	if analytic {
		return "ANALYTIC"
	}
	return "STANDARD"
}

func groupRow(d *dictionary.Dictionary, g seenGroup, emit emit) error {
	emit(row{
		uniqueName(g.Name, g.ID), instanceType(g.Analytic), d.OwnerName(g.Guard), g.only(asOwner, dictionary.OrNull(g.MonthlyBudget)),
		flag(g.status.OverBudget), g.only(asOwner, g.status.Queued), dictionary.OrNull(g.Comment), g.Created,
	})
	return nil
}

func computeProfileRows(d *dictionary.Dictionary, g seenGroup, emit emit) error {
	for _, p := range g.Profiles {
		status, active := g.statusOf(p)
		nextStart, nextEnd, err := nextChange(p, d.Env().StatementStart)
		if err != nil {
			return err
		}
		clusters := row{mapName(p.Nodes), p.Nodes, instanceType(p.Analytic), p.MinClusters, p.MaxClusters, active, "STANDARD", p.Cooldown.Minutes()}
		trino := make(row, 4)
		if t := p.Trino; t != nil {
			clusters = row{nil, nil, "TRINO", nil, nil, nil, nil, nil}
			trino = trinoCells(d, g, t)
		}
		emit(slices.Concat(row{p.Name, uniqueName(p.Name, p.ID), status.State, g.only(asOperator, dictionary.OrNull(status.Reason))}, clusters,
			row{dictionary.OrNull(p.Start), dictionary.OrNull(p.End), nextStart, nextEnd, dictionary.OrNull(p.Comment)}, trino))
	}
	return nil
}

// trinoCells names an authorization only in its own database, and to those who may see it.
func trinoCells(d *dictionary.Dictionary, g seenGroup, t *catalog.TrinoCluster) row {
	var authorization, user any
	if r := d.Relation(t.Authorization); r != nil {
		authorization = d.QualifiedName(r)
	}
	if role := d.Role(t.CatalogUser); role != nil {
		user = role.Name
	}
	return row{g.only(asOwner, t.Endpoint), g.only(asOwner, authorization), t.Catalog, g.only(asOwner, user)}
}

// statusOf also counts the profile's active clusters.
func (g seenGroup) statusOf(p catalog.ComputeProfile) (status compute.ProfileStatus, active int) {
	if status.State = compute.Initializing; p.Suspended {
		status.State = compute.Suspended
	}
	if at := slices.IndexFunc(g.status.Profiles, func(s compute.ProfileStatus) bool { return s.ID == p.ID }); at >= 0 {
		status = g.status.Profiles[at]
	}
	for _, c := range g.status.Clusters {
		if c.Profile == p.ID && c.State == compute.Active {
			active++
		}
	}
	return status, active
}

// nextChange returns when a closed window opens, or else when an open one closes.
func nextChange(p catalog.ComputeProfile, now time.Time) (start, end time.Time, err error) {
	window, err := schedule.Parse(p.Start, p.End)
	if p.Start == "" || err != nil {
		return start, end, err
	}
	if open, until := window.At(now); open {
		end = until
	} else {
		start = until
	}
	return start, end, nil
}

func clusterRows(_ *dictionary.Dictionary, g seenGroup, emit emit) error {
	for _, c := range g.status.Clusters {
		requested := string(compute.Active)
		if c.State == compute.Hibernating {
			requested = string(compute.Hibernated)
		}
		emit(row{c.ProfileName, c.Name, instanceType(c.Analytic), c.State, requested, c.Since, c.Size, len(c.Nodes), g.only(asOwner, c.Requests), c.Admits})
	}
	return nil
}

func nodeRows(_ *dictionary.Dictionary, g seenGroup, emit emit) error {
	if g.insight < asOwner {
		return nil
	}
	for _, c := range g.status.Clusters {
		for _, n := range c.Nodes {
			emit(row{
				c.ProfileName, c.Name, n.Slot, g.only(asOperator, n.Address), g.only(asOperator, n.PID), n.Cores,
				dictionary.OrNull(n.Memory), n.CPU.Seconds(), n.Running, n.Waiting, n.Segments, n.PendingBuilds, n.CacheBytes, n.SpoolBytes,
			})
		}
	}
	return nil
}

// usageRows gives the budget only beside this month, since earlier budgets are not kept.
func usageRows(_ *dictionary.Dictionary, g seenGroup, emit emit) error {
	if g.insight < asOwner {
		return nil
	}
	for i, used := range g.status.Usage {
		var budget any
		if i == len(g.status.Usage)-1 {
			budget = dictionary.OrNull(g.MonthlyBudget)
		}
		emit(row{used.Month.UTC().Format(time.DateOnly), used.NodeSeconds, budget})
	}
	return nil
}

func computeRights(d *dictionary.Dictionary, emit emit) error {
	list := func(group any, guard schema.Guard) {
		for _, g := range guard.Grants {
			for privilege, name := range g.Privileges.All() {
				if privilege == schema.Usage {
					name = "COMPUTE GROUP"
				}
				if seesGrant(d, guard, g) {
					emit(row{d.RoleName(g.Grantee), group, name, flag(g.Grantable&privilege != 0), d.RoleName(g.Grantor)})
				}
			}
		}
	}
	for _, g := range d.ComputeGroups() {
		list(g.Name, g.Guard)
	}
	scope := d.Scope()
	guard, err := scope.Catalog.SystemGuard(scope.Txn)
	list(nil, guard)
	return err
}

// groupNames has each group's name, as a cell, under its id.
func groupNames(d *dictionary.Dictionary) map[schema.ID]any {
	names := map[schema.ID]any{}
	for _, g := range d.ComputeGroups() {
		names[g.ID] = g.Name
	}
	return names
}
