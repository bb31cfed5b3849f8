// Package perchoice keeps state for each choice of a reply, which may come in
// any order.
package perchoice

// At returns the state of a choice, adding zero values up to it on first use.
// The pointer is valid until the next call.
func At[T any](states *[]T, choice int) *T {
	for len(*states) <= choice {
		var zero T
		*states = append(*states, zero)
	}
	return &(*states)[choice]
}
