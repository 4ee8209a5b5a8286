package plancache

// sumUp notes what the rules of workloads ask of a plan, so that no run has to find it out.
func (p *Plan) sumUp() {
	for _, s := range p.steps {
		p.Demand.AddUse(s.change, p.Demand.AddQuery(s.query, true))
	}
	for _, l := range p.names.lookups {
		p.Objects = append(p.Objects, l.found)
	}
	for _, l := range p.names.functions {
		p.Objects = append(p.Objects, l.found...)
	}
}
