package computegroup

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/access"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/compute/schedule"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	maxClusters     = 64
	defaultCooldown = 30 * time.Minute
	maxCooldown     = 24 * time.Hour
)

// options has, by name, what gives each option to a T.
type options[T any] map[string]func(*T, ast.Option) error

func (known options[T]) apply(to *T, kind ast.ObjectKind, stated []ast.Option) error {
	if err := access.RefuseRepeats(stated); err != nil {
		return err
	}
	for _, o := range stated {
		set := known[o.Name]
		if set == nil {
			return sqlerr.New(sqlerr.SyntaxError, "a %s has no option %s", kind, strings.ToUpper(o.Name)).
				WithHint("Its options are %s.", strings.ToUpper(strings.Join(slices.Sorted(maps.Keys(known)), ", "))).At(o.Position())
		}
		if err := set(to, o); err != nil {
			return sqlerr.Placed(err, o.Position())
		}
	}
	return nil
}

var groupOptions = options[catalog.ComputeGroup]{
	"query_strategy": func(g *catalog.ComputeGroup, o ast.Option) (err error) {
		g.Analytic, err = isAnalytic(o)
		for i := range g.Profiles {
			if p := &g.Profiles[i]; !p.OwnType {
				p.Analytic = g.Analytic
			}
		}
		return err
	},
	"monthly_budget": func(g *catalog.ComputeGroup, o ast.Option) (err error) {
		if g.MonthlyBudget = 0; o.Bare {
			return nil
		}
		if g.MonthlyBudget, err = strconv.ParseInt(o.Value, 10, 64); err != nil || g.MonthlyBudget < 1 {
			return takes(o, "a whole number of node-seconds above 0, or NULL for no budget")
		}
		return nil
	},
}

func setGroupOptions(g *catalog.ComputeGroup, stated []ast.Option) error {
	return groupOptions.apply(g, ast.ComputeGroupObject, stated)
}

var profileOptions = options[catalog.ComputeProfile]{
	"instance": func(p *catalog.ComputeProfile, o ast.Option) error {
		for _, m := range catalog.ComputeMaps {
			if strings.EqualFold(o.Value, m.Name) || strings.EqualFold(o.Value, m.Short) {
				p.Nodes = m.Nodes
				return nil
			}
		}
		return sqlerr.New(sqlerr.UndefinedObject, "compute map %q does not exist", o.Value).
			WithHint("DBC.ComputeMapsV lists the sizes, from TD_COMPUTE_XSMALL to TD_COMPUTE_3XLARGE.")
	},
	"instance_type": func(p *catalog.ComputeProfile, o ast.Option) (err error) {
		p.OwnType = true
		if p.Analytic, err = isAnalytic(o); err != nil {
			return takes(o, "'STANDARD', 'ANALYTIC' or 'TRINO'")
		}
		return nil
	},
	"min_compute_count": func(p *catalog.ComputeProfile, o ast.Option) (err error) {
		p.MinClusters, err = clusters(o, 0)
		return err
	},
	"max_compute_count": func(p *catalog.ComputeProfile, o ast.Option) (err error) {
		p.MaxClusters, err = clusters(o, 1)
		return err
	},
	"scaling_policy": func(_ *catalog.ComputeProfile, o ast.Option) error {
		if !strings.EqualFold(o.Value, "standard") {
			return takes(o, "only 'STANDARD'")
		}
		return nil
	},
	"start_time": func(p *catalog.ComputeProfile, o ast.Option) (err error) {
		p.Start, err = cron(o)
		return err
	},
	"end_time": func(p *catalog.ComputeProfile, o ast.Option) (err error) {
		p.End, err = cron(o)
		return err
	},
	"cooldown_period": func(p *catalog.ComputeProfile, o ast.Option) error {
		minutes, err := strconv.ParseFloat(o.Value, 64)
		if err != nil || math.IsNaN(minutes) || minutes < 0 || minutes > maxCooldown.Minutes() {
			return takes(o, "a number of minutes from 0 to "+strconv.Itoa(int(maxCooldown.Minutes())))
		}
		p.Cooldown = time.Duration(minutes * float64(time.Minute)).Round(time.Millisecond)
		return nil
	},
	"initially_suspended": func(p *catalog.ComputeProfile, o ast.Option) error {
		if p.Suspended = strings.EqualFold(o.Value, "true"); !p.Suspended && !strings.EqualFold(o.Value, "false") {
			return takes(o, "'TRUE' or 'FALSE'")
		}
		return nil
	},
}

func newProfile(name string, g *catalog.ComputeGroup) catalog.ComputeProfile {
	return catalog.ComputeProfile{Name: name, Nodes: 1, Analytic: g.Analytic, MinClusters: 1, MaxClusters: 1, Cooldown: defaultCooldown}
}

// setProfileOptions also tests the options against each other, and against those that the statement leaves as they were.
func (c *Statement) setProfileOptions(p *catalog.ComputeProfile, s *ast.DefineCompute) error {
	if err := c.applyProfileOptions(p, s); err != nil {
		return err
	}
	// placeOf returns that of the first of some options that is stated, or 0.
	placeOf := func(names ...string) int {
		for _, o := range s.Options {
			if slices.Contains(names, o.Name) {
				return o.Position()
			}
		}
		return 0
	}
	if at := placeOf("initially_suspended"); at != 0 && !s.Create {
		return sqlerr.New(sqlerr.InvalidParameterValue, "only a new compute profile takes INITIALLY_SUSPENDED").
			WithHint("Use SUSPEND COMPUTE or RESUME COMPUTE.").At(at)
	}
	if p.MinClusters > p.MaxClusters {
		return sqlerr.New(sqlerr.InvalidParameterValue, "MIN_COMPUTE_COUNT, %d, is above MAX_COMPUTE_COUNT, %d", p.MinClusters, p.MaxClusters).
			At(placeOf("min_compute_count", "max_compute_count"))
	}
	if p.Start != "" && strings.EqualFold(p.Start, p.End) {
		return sqlerr.New(sqlerr.InvalidParameterValue, "START_TIME and END_TIME are the same, so the profile would never run").
			At(placeOf("start_time", "end_time"))
	}
	_, err := schedule.Parse(p.Start, p.End)
	return sqlerr.Placed(err, placeOf("start_time", "end_time"))
}

func takes(o ast.Option, what string) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "%s takes %s", strings.ToUpper(o.Name), what)
}

func isAnalytic(o ast.Option) (bool, error) {
	analytic := strings.EqualFold(o.Value, "analytic")
	if !analytic && !strings.EqualFold(o.Value, "standard") {
		return false, takes(o, "'STANDARD' or 'ANALYTIC'")
	}
	return analytic, nil
}

func clusters(o ast.Option, least int) (int, error) {
	n, err := strconv.Atoi(o.Value)
	if err != nil || n < least || n > maxClusters {
		return 0, takes(o, "a whole number of clusters from "+strconv.Itoa(least)+" to "+strconv.Itoa(maxClusters))
	}
	return n, nil
}

// cron returns an expression with one blank between its fields. It is empty for no schedule.
func cron(o ast.Option) (string, error) {
	expression := strings.Join(strings.Fields(o.Value), " ")
	if expression == "" {
		return "", nil
	}
	return expression, schedule.Validate(expression)
}
