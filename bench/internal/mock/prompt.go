package mock

import (
	"slices"
	"strconv"
	"strings"

	"thinkwire/bench/internal/script"
)

const (
	// tokenizedBytes is how much of a prompt's end is really tokenized. It holds
	// all that a proxy reads of a long prompt, and the whole of its look-ups.
	tokenizedBytes = 2 << 10
	bytesPerToken  = 4
)

// A prompt has as many ids as under a real tokenizer, for little of its work.
type prompt struct {
	filler int // ids before the end
	end    []int
}

// newPrompt returns the prompt of text that follows some skipped bytes.
func (s *Server) newPrompt(skipped int, text string) prompt {
	cut := max(len(text)-tokenizedBytes, 0)
	return prompt{filler: (skipped + cut) / bytesPerToken, end: s.tokenizer.Encode(text[cut:])}
}

func (p prompt) tokens() int { return p.filler + len(p.end) }

const fillerRun = 1024

var (
	fillerID  = strconv.Itoa(script.FillerID) + ","
	fillerIDs = strings.Repeat(fillerID, fillerRun)
)

func (p prompt) appendIDs(dst []byte) []byte {
	const restOfEvent = 128
	dst = append(slices.Grow(dst, p.tokens()*len(fillerID)+restOfEvent), '[')
	for left := p.filler; left > 0; left -= fillerRun {
		dst = append(dst, fillerIDs[:min(left, fillerRun)*len(fillerID)]...)
	}
	for i, id := range p.end {
		dst = appendInt(appendComma(dst, i > 0), id)
	}
	return append(dst, ']')
}
