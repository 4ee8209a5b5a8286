//go:build soak

// Package soak keeps a server under a mixed load at a fixed rate, over data of a steady size, and fails unless what
// the server holds stays flat. It reads /proc, so it needs Linux.
package soak

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var duration = flag.Duration("duration", time.Hour, "how long the load lasts")

const (
	samplePeriod = 10 * time.Second
	// shortestJudged gives the upkeep that runs once a minute a few turns in each quarter.
	shortestJudged = 12 * time.Minute
	// stuckAfter is when one turn of an activity counts as hung.
	stuckAfter = 3 * time.Minute
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }

func TestSoak(t *testing.T) {
	setup := process.Connect(t, shared.URL("tarn"))
	for _, statement := range schema {
		process.Run(t, setup, statement)
	}

	running, stop := context.WithTimeout(t.Context(), *duration)
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	for _, a := range activities {
		load.Go(func() {
			turns, err := a.repeat(running)
			t.Logf("%s: %d turns", a.name, turns)
			if !assert.NoError(t, err, a.name) {
				stop()
			}
		})
	}

	var samples []sample
	for pace := time.NewTicker(samplePeriod); awaitTick(running, pace); {
		s, err := takeSample(t.Context(), shared)
		require.NoError(t, err)
		if samples = append(samples, s); len(samples)%6 == 1 {
			t.Log(s)
			require.NoError(t, saveProfiles(t.Context(), shared, t.ArtifactDir(), len(samples)/6))
		}
	}
	load.Wait()
	if *duration < shortestJudged {
		t.Logf("a run of under %s is too short to show growth", shortestJudged)
	} else if !t.Failed() {
		judge(t, samples)
	}
}

func awaitTick(ctx context.Context, pace *time.Ticker) bool {
	select {
	case <-pace.C:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// judge compares the last quarter with the second, since caches fill in the first. Work under way and the cycles of
// upkeep raise a figure for a while, but a leak raises its troughs too, so it is those that are compared.
func judge(t *testing.T, samples []sample) {
	table := fmt.Sprintf("%-28s the least of each quarter\n", "")
	for _, g := range gauges {
		var troughs [4]float64
		for i, s := range samples {
			quarter := i * len(troughs) / len(samples)
			if first := (i-1)*len(troughs) < quarter*len(samples); first || s[g] < troughs[quarter] {
				troughs[quarter] = s[g]
			}
		}
		table += fmt.Sprintf("%-28s %8.1f\n", g.name, troughs)
		assert.LessOrEqual(t, troughs[3], troughs[1]+g.slack, "%s grew", g.name)
	}
	t.Log("\n" + strings.TrimSuffix(table, "\n"))
}
