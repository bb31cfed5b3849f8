package script

import (
	"fmt"
	"strconv"
	"strings"
)

// The largest values that a reply id can describe.
const (
	MaxTokens   = 1<<24 - 1
	MaxPerChunk = 1<<12 - 1
)

// IDHeader repeats the id in a header of the mock's reply, since a proxy that
// translates it to another API gives it an id of that API's.
const IDHeader = "X-Bench-Reply-Id"

// A reply id has the form of vLLM's, "chatcmpl-" and 32 hex digits: a fixed
// tag, the shape, and a serial number. The id is the one field that every
// proxy passes on in a chat reply.
const (
	idPrefix = "chatcmpl-5c21b7ed"
	idFormat = idPrefix + "%01x%06x%06x%03x%08x"
	idLength = len("chatcmpl-") + 32
)

// ID returns the id of a reply that has this shape.
func (s Shape) ID(serial uint32) string {
	return fmt.Sprintf(idFormat, s.Start, s.Reasoning, s.Answer, s.PerChunk, serial)
}

// ParseID returns the shape of a reply, or false if the mock did not make id.
func ParseID(id string) (Shape, bool) {
	digits, tagged := strings.CutPrefix(id, idPrefix)
	if !tagged || len(id) != idLength {
		return Shape{}, false
	}
	// The shape takes 1, 6, 6 and 3 digits, of four bits each.
	n, err := strconv.ParseUint(digits[:16], 16, 64)
	shape := Shape{
		Start:     Start(n >> 60),
		Reasoning: int(n >> 36 & MaxTokens),
		Answer:    int(n >> 12 & MaxTokens),
		PerChunk:  int(n & MaxPerChunk),
	}
	if err != nil || shape.Start > Closed || shape.PerChunk == 0 {
		return Shape{}, false
	}
	return shape, true
}
