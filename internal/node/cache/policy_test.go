package cache

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const million = 1_000_000

// simulation carries plans out on a table that exists only as numbers.
type simulation struct {
	Table
	nextAddress int64
	copied      int64
}

func simulate() *simulation {
	return &simulation{Table: Table{Room: math.MaxInt64, Columns: []step.Column{{Field: 1, Type: types.Of(types.Int4)}}}}
}

func (s *simulation) add(sizes ...int64) {
	for _, n := range sizes {
		s.Objects = append(s.Objects, step.Object{Key: fmt.Sprint(s.nextAddress), Rows: n, Size: 10 * n, FirstAddress: s.nextAddress})
		s.nextAddress += n + 1
	}
}

// settle follows the policy until it rests, and returns the rows of each segment, largest first.
func (s *simulation) settle(t require.TestingT) (sizes []int64) {
	for steps := 0; ; steps++ {
		require.Less(t, steps, 100, "the policy does not come to rest")
		plan := Decide(s.Table)
		if plan.Empty() {
			break
		}
		s.Segments = slices.DeleteFunc(s.Segments, func(segment *Segment) bool { return slices.Contains(plan.Drop, segment) })
		if len(plan.Build) > 0 {
			require.True(t, slices.IsSortedFunc(plan.Build, byAddress))
			require.LessOrEqual(t, segmentSize(plan.Build), s.Room)
			s.Segments = append(s.Segments, &Segment{Objects: plan.Build, Columns: slices.Clone(s.Columns)})
			s.copied += Rows(plan.Build)
		}
	}
	for _, segment := range s.Segments {
		sizes = append(sizes, Rows(segment.Objects))
	}
	slices.Sort(sizes)
	slices.Reverse(sizes)
	return sizes
}

func TestAppendsLeaveALargeSegmentAlone(t *testing.T) {
	s := simulate()
	s.add(30*million, 30*million)
	require.Equal(t, []int64{60 * million}, s.settle(t))
	s.add(1000)
	require.Equal(t, []int64{60 * million, 1000}, s.settle(t))
	s.add(1)
	require.Equal(t, []int64{60 * million, 1001}, s.settle(t))
	s.add(20 * million)
	require.Equal(t, []int64{80*million + 1001}, s.settle(t))
}

func TestATableAtRestBecomesOneSegment(t *testing.T) {
	s := simulate()
	s.add(60 * million)
	s.settle(t)
	s.add(1000)
	s.Unchanged = time.Hour
	require.Len(t, s.settle(t), 2)
	s.Unchanged = 2 * time.Hour
	require.Len(t, s.settle(t), 1)
}

func TestManyAppendsCopyEachRowFewTimes(t *testing.T) {
	s := simulate()
	for range 300 {
		s.add(200_000)
		require.LessOrEqual(t, len(s.settle(t)), 4)
	}
	require.Less(t, s.copied, 12*Rows(s.Objects))
}

func TestDeadRows(t *testing.T) {
	s := simulate()
	s.add(slices.Repeat([]int64{million}, 10)...)
	s.settle(t)
	s.Objects = s.Objects[1:]
	require.Equal(t, []int64{10 * million}, s.settle(t), "a few are tolerated")
	s.Objects = s.Objects[1:]
	require.Equal(t, []int64{8 * million}, s.settle(t), "a fifth are worth a build")
	s.Objects, s.Room = s.Objects[5:], 0
	require.Empty(t, s.settle(t), "a mostly dead segment goes even if nothing can replace it")
}

func TestColumnChanges(t *testing.T) {
	s := simulate()
	s.add(million)
	s.settle(t)
	s.Columns = append(s.Columns, step.Column{Field: 2, Type: types.Of(types.Text)})
	require.True(t, Decide(s.Table).Empty(), "an added column is NULL")
	s.Segments[0].Omitted = []schema.FieldID{2}
	require.Len(t, Decide(s.Table).Drop, 1, "a restored column is not")
	s.settle(t)
	s.Columns[0].Type = types.Of(types.Int8)
	s.settle(t)
	require.Equal(t, s.Columns, s.Segments[0].Columns)
}

func TestPlansEndWithEachLiveObjectCovered(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		s := simulate()
		for range rapid.IntRange(1, 20).Draw(r, "changes") {
			s.add(rapid.SliceOfN(rapid.Int64Range(0, 5*million), 0, 3).Draw(r, "added")...)
			s.Objects = slices.DeleteFunc(s.Objects, func(step.Object) bool { return rapid.IntRange(0, 9).Draw(r, "fate") == 9 })
			s.Room = rapid.SampledFrom([]int64{0, 20 * million, math.MaxInt64}).Draw(r, "room")
			s.settle(r)
		}
		s.Room = math.MaxInt64
		s.settle(r)
		shares, rest := Cover(s.Objects, s.Segments)
		require.Zero(r, Rows(rest))
		require.Len(r, shares, len(s.Segments))
	})
}

func TestRangesJoinNeighboursInTheSegment(t *testing.T) {
	s := simulate()
	s.add(10, 10, 10, 10)
	segment := &Segment{Objects: s.Objects}
	other := step.Object{Key: "other", Rows: 1, FirstAddress: 100}
	shares, rest := Cover([]step.Object{s.Objects[3], other, s.Objects[0], s.Objects[1]}, []*Segment{segment})
	require.Equal(t, []step.Object{other}, rest)
	require.Equal(t, []Range{{0, 20}, {33, 42}}, shares[0].Ranges())
}
