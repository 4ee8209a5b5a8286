// Package report prints rows as BTEQ's field mode does: in columns of the widths that their types need, under titles.
package report

import "slices"

// Layout is what a script's .SET commands say of reports.
type Layout struct {
	Width      int // Longer lines are cut; 0 if none is.
	Columns    int // The most that are printed; 0 for all.
	Separator  string
	Null       string
	Dashes     bool // Under the titles.
	SideTitles bool // Each value follows its title.

	// Paged prints Heading, the titles and Footing on each page.
	Paged            bool
	PageLength       int
	Heading, Footing string

	Fold     ColumnSet // The line ends after these.
	Omit     ColumnSet
	Suppress ColumnSet // A value that repeats the one above is left blank.
	Skip     ColumnSet // A blank line marks a change of value.
}

// Usual returns the layout with which a job starts.
func Usual() Layout { return Layout{Separator: "  ", Null: "?", Dashes: true, PageLength: 55} }

// ColumnSet holds places of columns, which count from 1.
type ColumnSet struct {
	all    bool
	except []int
}

// Set adds or removes some places, or all if none is given.
func (s *ColumnSet) Set(on bool, places []int) {
	if places == nil {
		*s = ColumnSet{all: on}
	}
	for _, place := range places {
		if s.except = slices.DeleteFunc(s.except, func(p int) bool { return p == place }); on != s.all {
			s.except = append(s.except, place)
		}
	}
}

func (s ColumnSet) has(place int) bool { return s.all != slices.Contains(s.except, place) }
