package node

import "github.com/tarn-db/tarn/internal/node/step"

// bytesRead estimates what a step reads of objects, or of the segments that stand for them. It takes their columns to be of one size.
func bytesRead(s *step.Step) (total int64) {
	for _, scan := range s.Scans {
		var whole int64
		for _, o := range scan.Objects {
			whole += o.Size
		}
		total += whole * int64(len(scan.Columns)) / int64(max(len(scan.Stored), len(scan.Columns), 1))
		for _, d := range scan.Deletes {
			total += d.Size
		}
	}
	return total
}
