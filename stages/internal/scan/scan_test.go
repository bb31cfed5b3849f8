package scan

import "testing"

func newSet(markers ...string) *Set {
	s := new(Set)
	for _, marker := range markers {
		s.Add(marker)
	}
	return s
}

func TestMatch(t *testing.T) {
	set := newSet("<a>", "<a>b", "[c]", "[c]")
	for _, tc := range []struct {
		name, input string
		end         bool
		ignored     Mask
		index       int
		partial     bool
	}{
		{name: "no marker", input: "<b>", index: None},
		{name: "the longest wins", input: "<a>bc", index: 1},
		{name: "the shorter once the longer is ruled out", input: "<a>c", index: 0},
		{name: "the first of equals", input: "[c]", index: 2},
		{name: "a beginning", input: "<a", index: None, partial: true},
		{name: "a marker that may grow", input: "<a>", index: None, partial: true},
		{name: "nothing grows at the end", input: "<a>", end: true, index: 0},
		{name: "a beginning at the end", input: "<a", end: true, index: None},
		{name: "an ignored marker does not match", input: "<a>b", ignored: 1 << 1, index: 0},
		{name: "nor is it waited for", input: "<a>", ignored: 1 << 1, index: 0},
	} {
		if index, partial := set.Match([]byte(tc.input), tc.end, tc.ignored); index != tc.index || partial != tc.partial {
			t.Errorf("%s: got %d, %t, want %d, %t", tc.name, index, partial, tc.index, tc.partial)
		}
	}
}

func TestSkipStopsWhereAMarkerMayBegin(t *testing.T) {
	set := newSet("<a>", "[c]")
	for input, want := range map[string]int{"": 0, "text": 4, "a[b<": 1, "<": 0} {
		if got := set.Skip([]byte(input)); got != want {
			t.Errorf("%q: skipped %d bytes, want %d", input, got, want)
		}
	}
}
