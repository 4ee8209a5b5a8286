package main

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
)

//go:embed analytics.py
var analyticsScript string

// analyticsBench times training and scoring in the database, beside fetching the rows and using scikit-learn.
type analyticsBench struct {
	rows, rounds, runs int
	python             string
	alone              bool
}

const (
	benchFeatures = 10
	benchClusters = 8
)

func (a *analyticsBench) addFlags(c *cobra.Command) {
	c.Flags().IntVar(&a.rows, "rows", 5_000_000, "the rows to train on and to score")
	c.Flags().IntVar(&a.rounds, "rounds", 10, "the rounds of boosting")
	c.Flags().IntVar(&a.runs, "runs", 3, "Tarn's timed runs, of which the median counts")
	c.Flags().StringVar(&a.python, "python", os.Getenv("TARN_TEST_SKLEARN"), "a Python with scikit-learn and psycopg (default: that of scripts/peers.sh)")
	c.Flags().BoolVar(&a.alone, "alone", false, "time only Tarn")
}

// modelOutcome has, as its quality, a classifier's accuracy, or the mean squared distance from a centroid.
type modelOutcome struct{ Seconds, Quality float64 }

func (a *analyticsBench) run(ctx context.Context, s *server) error {
	if min(a.rows, a.rounds, a.runs) < 1 {
		return errors.New("--rows, --rounds and --runs must be positive")
	}
	features, err := a.load(ctx, s)
	if err != nil {
		return err
	}
	theirs, err := a.runPeer(ctx, s, features)
	if err != nil {
		return err
	}
	const inputs, accuracy = "InputColumns('[2:]') ResponseColumn('y') ", "avg((prediction = y)::int)::float8"
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer out.Flush()
	fmt.Fprintln(out, "model\ttrain\twith scoring\tpeak memory\tquality\tfetch\tscikit-learn\tits quality\tspeed-up")
	for _, m := range []struct{ name, arguments, quality, scoring string }{
		{"KMeans", fmt.Sprintf("IdColumn('id') TargetColumns('[2:]') NumClusters(%d) StopThreshold(0)", benchClusters), "avg(td_distance_kmeans * td_distance_kmeans)", "OutputDistance('true')"},
		{"GLM", inputs + "Family('Binomial') Alpha(0)", accuracy, "IDColumn('id') Accumulate('y')"},
		{"XGBoost", inputs + fmt.Sprintf("ModelType('Classification') NumBoostRounds(%d)", a.rounds), accuracy, "IDColumn('id') Accumulate('y')"},
	} {
		var quality float64
		var training time.Duration
		peak := watchMemory(s.PID())
		elapsed, err := median(a.runs, func() (time.Duration, error) {
			began := time.Now()
			if err := s.exec(ctx, "DROP TABLE IF EXISTS model", fmt.Sprintf("CREATE TABLE model AS SELECT * FROM TD_%s (ON sample USING %s) m", m.name, m.arguments)); err != nil {
				return 0, err
			}
			training += time.Since(began)
			err := s.conn.QueryRow(ctx, fmt.Sprintf("SELECT %s FROM TD_%sPredict (ON sample AS InputTable ON model AS ModelTable DIMENSION USING %s) p", m.quality, m.name, m.scoring)).Scan(&quality)
			return time.Since(began), err
		})
		memory := peak()
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s\t%.2f s\t%.2f s\t%s\t%.4f\t", m.name, training.Seconds()/float64(a.runs), elapsed.Seconds(), memory, quality)
		if peer, fetch := theirs[m.name], theirs["Fetch"].Seconds; !a.alone {
			fmt.Fprintf(out, "%.2f s\t%.2f s\t%.4f\t%.1f", fetch, peer.Seconds, peer.Quality, (fetch+peer.Seconds)/elapsed.Seconds())
		}
		fmt.Fprintln(out)
	}
	return nil
}

// load makes a table whose rows lie around a few centres, and whose response is a noisy, curved function of them.
func (a *analyticsBench) load(ctx context.Context, s *server) (features []string, _ error) {
	var values []string
	for f := range benchFeatures {
		features = append(features, "x"+strconv.Itoa(f))
		values = append(values, fmt.Sprintf("2 * sin(id %% %d * %d + %[2]d) + 2 * (random() + random() - 1) AS %s", benchClusters, f+1, features[f]))
	}
	log.Printf("making %d rows of %d features", a.rows, benchFeatures)
	if err := s.start(ctx); err != nil {
		return nil, err
	}
	err := s.exec(ctx, fmt.Sprintf(`CREATE TABLE sample AS SELECT id, (x0 - x1 + x2 * x3 / 2 + abs(x4) + 4 * random() > 3)::int AS y, %s
		FROM (SELECT id, %s FROM generate_series(1, %d) id) s`, strings.Join(features, ", "), strings.Join(values, ", "), a.rows), "SELECT sum(x0) FROM sample")
	if err != nil {
		return nil, err
	}
	return features, s.awaitSegments(ctx)
}

func (a *analyticsBench) runPeer(ctx context.Context, s *server, features []string) (outcomes map[string]modelOutcome, _ error) {
	if a.alone {
		return nil, nil
	}
	log.Print("running scikit-learn")
	python := cmp.Or(a.python, filepath.Join(filepath.Dir(s.root), ".peers", "sklearn", "bin", "python"))
	peer := exec.CommandContext(ctx, python, "-c", analyticsScript, s.URL("tarn"), strings.Join(features, ", "), strconv.Itoa(benchClusters), strconv.Itoa(a.rounds))
	peer.Stderr = os.Stderr
	printed, err := peer.Output()
	if err != nil {
		return nil, fmt.Errorf("running scikit-learn, which scripts/peers.sh installs: %w", err)
	}
	err = json.Unmarshal(printed, &outcomes)
	return outcomes, err
}
