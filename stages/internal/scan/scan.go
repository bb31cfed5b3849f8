// Package scan finds markers in text that arrives in pieces.
package scan

// A Set is a list of markers. The zero Set is empty.
type Set struct {
	markers []string
	first   [256]bool // the bytes that markers begin with
}

// A Mask picks from the first 64 markers of a set: bit i stands for marker i.
type Mask uint64

// None is the index that Match returns if there is no marker.
const None = -1

// Add appends a marker, which must not be empty, and returns its index.
func (s *Set) Add(marker string) int {
	s.markers = append(s.markers, marker)
	s.first[marker[0]] = true
	return len(s.markers) - 1
}

// Begins reports whether a marker begins with c. It spares most bytes a Match.
func (s *Set) Begins(c byte) bool { return s.first[c] }

// Skip returns the length of the text before the first byte that may begin a marker.
func (s *Set) Skip(input []byte) int {
	for i, c := range input {
		if s.first[c] {
			return i
		}
	}
	return len(input)
}

// Match returns the index of the longest marker that input starts with, and of
// equal markers the first. Unless the text ends with input, it reports partial
// instead if more text could complete a marker, so that no cut changes the result.
func (s *Set) Match(input []byte, end bool, ignored Mask) (index int, partial bool) {
	index, longest := None, 0
	for i, marker := range s.markers {
		switch {
		case ignored>>i&1 != 0:
		case len(input) < len(marker):
			if !end && string(input) == marker[:len(input)] {
				return None, true
			}
		case len(marker) > longest && string(input[:len(marker)]) == marker:
			index, longest = i, len(marker)
		}
	}
	return index, false
}

// IsSpace reports whether c is ASCII whitespace.
func IsSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }
