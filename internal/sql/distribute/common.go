package distribute

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
)

// common is a common table that one step computes for all its readers.
type common struct {
	*relation
	way  *way
	step *Step
}

func (p *global) with(n *plan.With) *relation {
	for _, t := range n.Tables {
		c := &common{relation: p.relation(t.Body.Input)}
		for _, w := range c.ways {
			c.way = cheaper(c.way, w)
		}
		p.commons[t.ID] = c
	}
	return p.relation(n.Input)
}

func (p *global) commonScan(n *plan.CommonScan) *relation {
	c := p.commons[n.Table.ID]
	r := p.newRelation(n, c.rows)
	reading := func(of Portion) func() plan.Node {
		return func() plan.Node {
			if c.step == nil {
				c.step = p.send(c.relation, c.way, spread{})
			}
			rows, names := p.readAgain(c.step, of, c.columns)
			rows.Part.Name = n.Table.Name
			renamed := &plan.Project{Input: rows, Columns: slices.Clone(n.Columns)}
			for _, source := range n.Sources {
				renamed.Exprs = append(renamed.Exprs, names[source])
			}
			return renamed
		}
	}
	r.add(&way{place: onEach, cost: r.rows * (sendCost + wireCost*c.width), build: reading(Everything)})
	if c.way.place == spreadOut {
		var copies []pair
		for i, source := range n.Sources {
			copies = append(copies, pair{source, n.Columns[i]})
		}
		own, _ := c.way.spread.across(copies)
		r.add(&way{place: spreadOut, spread: own, cost: p.costAt(spreadOut, r.rows*scanCost), build: reading(Own)})
	}
	return r
}
