package tokencount

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"thinkwire/stages"
)

// A tally is what has been seen of one choice.
type tally struct {
	tokens, reasoning int
	hasIDs            bool
	runningUsage      bool // totals came with the chunks, so only last tokens can be unseen
	inBlock           bool // the last token was reasoning, or the next would be
	lastReasoningStep int  // tokens in the last chunk that ended in reasoning
	guessed           bool
	doubt             stages.Doubt
	finish            stages.Finish
	stoppedInBlock    int // choices that a stop string ended in their block

	reasoningText, otherText textSize
	markers                  int
	calls                    bool // the backend parsed a call, whose text is not seen
	hasWords                 bool // the reasoning is more than whitespace
	nonASCII                 bool // the reasoning has characters that may take several tokens

	// The text is kept only where the tokens' labels are in doubt, or may yet be.
	current  window
	doubtful []window
	kept     int // bytes in them
}

// maxKept bounds the text that a choice keeps: about 130,000 tokens.
const maxKept = 512 << 10

// A textSize is the size of a choice's reasoning, or of the rest.
type textSize struct{ spans, bytes int }

func (t *textSize) add(more textSize) { t.spans, t.bytes = t.spans+more.spans, t.bytes+more.bytes }

// A window is a stretch of a choice that begins and ends between tokens.
type window struct {
	text              []byte
	parts             []part
	tokens, reasoning int
	doubtful          bool
}

// A part is text of one kind, up to an offset in its window.
type part struct {
	kind stages.Kind
	end  int
}

func (t *tally) add(c *stages.Chunk) {
	if c.Retracts {
		*t = tally{runningUsage: t.runningUsage}
	}
	for i := range c.Spans {
		// The note that ends a paused block was not generated.
		if s := &c.Spans[i]; c.Finish != stages.Pause || len(c.Tokens) > 0 || !bytes.Equal(s.Text, c.Note) {
			t.addSpan(s)
		}
	}
	for i := range c.Tokens {
		token := &c.Tokens[i]
		t.inBlock = token.Kind == stages.Reasoning
		if t.inBlock {
			t.reasoning++
			t.current.reasoning++
		}
		t.hasIDs = t.hasIDs || token.ID != stages.Unknown && token.Text == nil
		if token.Guess {
			t.guessed, t.current.doubtful = true, true
		}
	}
	if t.inBlock && len(c.Tokens) > 0 {
		t.lastReasoningStep = len(c.Tokens)
	}
	t.tokens += len(c.Tokens)
	t.current.tokens += len(c.Tokens)
	t.current.doubtful = t.current.doubtful || c.Doubt == stages.BoundaryUnplaced && t.doubt != c.Doubt
	t.runningUsage = t.runningUsage || c.Usage != nil
	t.doubt, t.finish = c.Doubt, c.Finish
	t.inBlock = t.inBlock || c.Inside && c.Finish != stages.Stop
	if c.Inside && c.Finish == stages.StopString {
		t.stoppedInBlock = 1
	}
}

func (t *tally) addSpan(s *stages.Span) {
	if s.Derived {
		return
	}
	switch s.Kind {
	case stages.Marker:
		t.markers++
	case stages.Reasoning:
		t.reasoningText.add(textSize{1, len(s.Text)})
		t.hasWords = t.hasWords || len(bytes.TrimSpace(s.Text)) > 0
		t.nonASCII = t.nonASCII || slices.ContainsFunc(s.Text, func(b byte) bool { return b >= utf8.RuneSelf })
	default:
		t.otherText.add(textSize{1, len(s.Text)})
		t.calls = t.calls || s.Kind == stages.Call && len(s.Text) == 0 && s.Tool == ""
	}
}

// keepText adds a chunk's text to the open window, and closes the window if the
// chunk ends between tokens.
func (t *tally) keepText(c *stages.Chunk, mayClose bool) {
	w := &t.current
	for _, s := range c.Spans {
		if s.Derived {
			continue
		}
		w.text, t.kept = append(w.text, s.Text...), t.kept+len(s.Text)
		if last := len(w.parts) - 1; last >= 0 && w.parts[last].kind == s.Kind {
			w.parts[last].end = len(w.text)
		} else {
			w.parts = append(w.parts, part{s.Kind, len(w.text)})
		}
	}
	switch {
	case t.kept > maxKept:
		t.doubtful, *w = nil, window{}
	case !mayClose || !c.Aligned || c.Finish != stages.Open:
	case w.doubtful:
		t.doubtful, *w = append(t.doubtful, *w), window{}
	default:
		t.kept -= len(w.text)
		*w = window{text: w.text[:0], parts: w.parts[:0]}
	}
}

// labelDoubt says why the labels of the tokens seen may be wrong.
func (t *tally) labelDoubt() stages.Doubt {
	if t.doubt == "" && t.guessed {
		return stages.BoundaryUnplaced
	}
	return t.doubt
}

// eos returns the number of end-of-sequence tokens that the choice generated.
func (t *tally) eos() int {
	if t.finish == stages.Stop {
		return 1
	}
	return 0
}

// recount tokenizes a window's parts again.
func (w *window) recount(tokenize func(string) ([]int32, bool)) (tokens, reasoning int, ok bool) {
	start := 0
	for _, p := range w.parts {
		if p.end == start {
			continue
		}
		ids, ok := tokenize(string(w.text[start:p.end]))
		if !ok {
			return 0, 0, false
		}
		tokens += len(ids)
		if p.kind == stages.Reasoning {
			reasoning += len(ids)
		}
		start = p.end
	}
	return tokens, reasoning, true
}
