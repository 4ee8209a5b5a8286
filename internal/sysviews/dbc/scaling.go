package dbc

import "github.com/tarn-db/tarn/internal/sysviews/dictionary"

func init() {
	add(groupView("computescalingv", scalingRows, `eventtime timestamptz, computeprofilename text,
		startingcount int4, activecount int4, drainingcount int4, nodecount int4, reason text`))
}

func scalingRows(_ *dictionary.Dictionary, g seenGroup, emit emit) error {
	if g.insight < asOwner {
		return nil
	}
	for _, s := range g.status.Scalings {
		emit(row{s.At, dictionary.OrNull(s.Profile), s.Starting, s.Active, s.Draining, s.Nodes, dictionary.OrNull(s.Reason)})
	}
	return nil
}
