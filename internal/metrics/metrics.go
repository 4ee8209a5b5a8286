// Package metrics shows a server to Prometheus. Figures are gathered when they are asked for, so a request pays for none here.
//
// The only label whose values a user chooses is a workload's name, and the number of workloads is bounded.
package metrics

import (
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tarn-db/tarn/internal/activity"
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/exec/resultcache"
	"github.com/tarn-db/tarn/internal/node"
	"github.com/tarn-db/tarn/internal/querylog"
	"github.com/tarn-db/tarn/internal/workload"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// Sources are the parts of a server that have figures.
type Sources struct {
	Workloads *workload.Manager
	Sessions  *activity.Registry
	QueryLog  *querylog.Log
	Node      *node.Node
	Results   *resultcache.Cache
	Members   member.Cluster
}

// Handler serves the metrics to anyone: the caller checks the login.
func Handler(s Sources) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(s), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

type collector Sources

// Describe leaves the metrics undeclared, which the registry allows.
func (collector) Describe(chan<- *prometheus.Desc) {}

// sink takes metrics, each with pairs of a label's name and its value.
type sink chan<- prometheus.Metric

func describe(name, help string, labels []string) *prometheus.Desc {
	pairs := prometheus.Labels{}
	for ; len(labels) > 0; labels = labels[2:] {
		pairs[labels[0]] = labels[1]
	}
	return prometheus.NewDesc("tarn_"+name, help, nil, pairs)
}

func (s sink) gauge(name, help string, value float64, labels ...string) {
	s <- prometheus.MustNewConstMetric(describe(name, help, labels), prometheus.GaugeValue, value)
}

func (s sink) counter(name, help string, value float64, labels ...string) {
	s <- prometheus.MustNewConstMetric(describe(name, help, labels), prometheus.CounterValue, value)
}

// Collect implements [prometheus.Collector].
func (c collector) Collect(metrics chan<- prometheus.Metric) {
	out := sink(metrics)
	for _, w := range c.Workloads.OwnStatus() {
		out.workload(w)
	}
	var states [activity.InFailedTransaction + 1]int
	for _, b := range c.Sessions.All() {
		states[b.Status().State]++
	}
	for state, n := range states {
		out.gauge("sessions", "Open sessions.", float64(n), "state", activity.State(state).String())
	}
	out.cluster(c.Members)
	load := c.Node.Load()
	const steps = "Steps on the primary's workers."
	out.gauge("worker_steps", steps, float64(load.Running), "state", "running")
	out.gauge("worker_steps", steps, float64(load.Waiting), "state", "waiting")
	out.counter("worker_cpu_seconds_total", "CPU that those workers have used.", load.CPU.Seconds())
	out.gauge("cache_bytes", "Size of the primary's cache.", float64(c.Node.CacheStatus().Bytes))
	results := c.Results.Status()
	const lookups = "Queries that the result cache could have answered."
	out.counter("result_cache_lookups_total", lookups, float64(results.Hits), "outcome", "hit")
	out.counter("result_cache_lookups_total", lookups, float64(results.Misses), "outcome", "miss")
	out.gauge("result_cache_bytes", "Size of the results that it holds.", float64(results.Bytes))
	out.gauge("reserved_cores", "Cores that are kept for tactical requests.", float64(governor.Reserved()))
	for _, class := range querylog.Classes {
		out.counter("query_log_dropped_total", "Entries that the query log could not write.", float64(c.QueryLog.Status(class).Dropped), "class", class.String())
	}
}

func (s sink) cluster(c member.Cluster) {
	status, up, building, short := c.Status(), 0, 0, 0
	for _, m := range status.Members {
		if m.Up {
			up++
		}
	}
	for _, amp := range status.AMPs {
		building += len(amp.Building)
		if slices.ContainsFunc(amp.Copies, func(id member.ID) bool { m, _ := status.Member(id); return !m.Up }) {
			short++
		}
	}
	oneIf := map[bool]float64{true: 1}
	const members = "Members of the cluster, as this one knows them."
	s.gauge("cluster_members", members, float64(up), "state", "up")
	s.gauge("cluster_members", members, float64(len(status.Members)-up), "state", "down")
	s.gauge("cluster_has_leader", "1 if this member knows of a leader.", oneIf[status.Leader != 0])
	s.gauge("cluster_is_leader", "1 if this member leads.", oneIf[status.Leader == c.Self()])
	s.gauge("cluster_settled", "1 if the Cluster Manager has nothing left to do.", oneIf[status.Settled])
	s.gauge("cluster_degraded_amps", "AMPs with a copy on a member that is down.", float64(short))
	s.gauge("cluster_building_copies", "Copies of AMPs that are being built.", float64(building))
}

func (s sink) workload(w workload.Status) {
	const label, now, events = "workload", "Requests under way.", "What rules have done to requests."
	within := map[float64]uint64{}
	for i, bound := range workload.Buckets {
		within[bound.Seconds()] = uint64(w.Within[i])
	}
	s <- prometheus.MustNewConstHistogram(describe("request_duration_seconds", "From the start of a request to the end of its work.", []string{label, w.Name}),
		uint64(w.Requests), w.Took.Seconds(), within)
	s.gauge("requests", now, float64(w.Running), label, w.Name, "state", "running")
	s.gauge("requests", now, float64(w.Delayed), label, w.Name, "state", "delayed")
	s.counter("request_cpu_seconds_total", "CPU charged to requests that have ended.", w.CPU.Seconds(), label, w.Name)
	s.counter("request_io_bytes_total", "I/O charged to requests that have ended.", float64(w.IO), label, w.Name)
	s.counter("request_delay_seconds_total", "Time that requests have waited for admission.", w.Delay.Seconds(), label, w.Name)
	for event, n := range map[string]int64{"delayed": w.Delays, "rejected": w.Rejected, "moved": w.Moved, "aborted": w.Aborted, "logged": w.Logged} {
		s.counter("workload_events_total", events, float64(n), label, w.Name, "event", event)
	}
}
