package replica

import (
	"encoding/json"

	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// purge removes the rows of the AMPs that the member has given up. Of one that it is building again, it removes those from before that began.
func (r *Replica) purge(kept bfs.AMPSet, from marks, now bfs.Timestamp) error {
	left, err := r.leftovers()
	if err != nil {
		return err
	}
	var stale marks
	for i := range stale {
		if left[i] != 0 && !kept.Has(i) {
			stale[i] = now + 1
		} else if left[i] != 0 {
			stale[i] = from[i]
		}
	}
	if stale == (marks{}) {
		return nil
	}
	if err := r.store.Purge(r.ctx, stale); err != nil {
		return err
	}
	return r.noteLeftovers(func(left *marks) {
		for i := range left {
			if left[i] < stale[i] {
				left[i] = 0
			}
		}
	})
}

// leftoversRecord says, for each AMP that the member has given up and not yet purged, when it gave it up.
const leftoversRecord = "leftovers"

func (r *Replica) leftovers() (left marks, err error) {
	data, err := r.store.Own(leftoversRecord)
	if data != nil {
		err = json.Unmarshal(data, &left)
	}
	return left, err
}

func (r *Replica) noteLeftovers(change func(*marks)) error {
	r.noting.Lock()
	defer r.noting.Unlock()
	left, err := r.leftovers()
	if err != nil {
		return err
	}
	change(&left)
	data, _ := json.Marshal(left) // It holds only numbers.
	j := r.store.Journal()
	j.SetOwn(leftoversRecord, data)
	return j.Write()
}

// giveUp must precede the replay after which the member no longer keeps some AMPs.
func (r *Replica) giveUp(amps bfs.AMPSet, at bfs.Timestamp) error {
	if amps == 0 {
		return nil
	}
	return r.noteLeftovers(func(left *marks) {
		for i := range left {
			if amps.Has(i) {
				left[i] = at
			}
		}
	})
}
