package bill

import (
	"hash/maphash"

	"thinkwire/internal/bytebuf"
)

// seen remembers requests in 16 bytes each: 96 bits for the id, and 32 for what is
// billed. Among a billion ids, two share a hash with a chance below 1 in 10^11.
type seen struct {
	seeds    [2]maphash.Seed
	requests map[[3]uint32]uint32
}

func newSeen() seen {
	return seen{[2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, map[[3]uint32]uint32{}}
}

// add reports whether r's id was added before, and if so whether with other content.
func (s seen) add(r *request) (repeats, differs bool) {
	type billed struct {
		tokens           tokens
		model, team, key string
	}
	first, second := maphash.Bytes(s.seeds[0], r.id), maphash.Bytes(s.seeds[1], r.id)
	id := [3]uint32{uint32(first), uint32(first >> 32), uint32(second)}
	content := uint32(maphash.Comparable(s.seeds[0], billed{r.tokens, bytebuf.View(r.model), bytebuf.View(r.team), bytebuf.View(r.key)}))
	if earlier, ok := s.requests[id]; ok {
		return true, earlier != content
	}
	s.requests[id] = content
	return false, false
}
