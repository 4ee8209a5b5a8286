package schedule

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

const week = 7

var dayNames = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}

// listWeekdays spells out the days of a weekday field. The library's week is 0 to 6, so it refuses
// Sunday as 7 and ranges such as SAT-SUN. What is not understood here is left for it to judge.
func listWeekdays(field string) string {
	var list []string
	for item := range strings.SplitSeq(field, ",") {
		span, by, stepped := strings.Cut(item, "/")
		from, to, ranged := strings.Cut(span, "-")
		if !ranged {
			to = from
		}
		first, last := weekday(from), weekday(to)
		step, err := strconv.ParseUint(cmp.Or(by, "1"), 10, 8)
		if first < 0 || last < 0 || err != nil || step == 0 || stepped && (!ranged || by == "") {
			list = append(list, item)
			continue
		}
		if last < first {
			last += week
		}
		for day := first; day <= last; day += int(step) {
			list = append(list, strconv.Itoa(day%week))
		}
	}
	return strings.Join(list, ",")
}

// weekday returns a day's number from 0 to 7, or -1.
func weekday(text string) int {
	if n, err := strconv.ParseUint(text, 10, 8); err == nil && n <= week {
		return int(n)
	}
	return slices.Index(dayNames, strings.ToLower(text))
}
