package backend

import (
	"fmt"
	"slices"
	"strings"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

// Start implements [stages.Backend].
func (s *Session) Start(f *format.Format, promptTail []int32) stages.Start {
	if s.prompt.Opened {
		return stages.Start{Inside: true, From: stages.StartFromEarlierReply, Evidence: stages.Confirmed}
	}
	if open, marked := f.LeavesOpen(s.prompt.Continued); marked {
		start := stages.Start{Inside: open, From: stages.StartFromMessage}
		if d := s.Dialect(); d.Prefill.Field != "" || d.PrefillWithoutFlag { // another server may begin a new turn
			start.Evidence = stages.Confirmed
		}
		return start
	}
	if open, known := s.tailOpen(f, promptTail); known {
		// That the opener's id is missing may only mean that it has another by now.
		start := stages.Start{Inside: open, From: stages.StartFromPromptIDs, Evidence: stages.LookedUp}
		if open || s.endsWithEmptyBlock(f, promptTail) {
			start.Evidence = stages.Confirmed
		}
		return start
	}
	switch open, known := s.renderedOpen(f); {
	case !known:
		return s.guessStart(f)
	case s.prompt.Altered, s.prompt.Effort != "" && s.Dialect().rendersNoEffort:
		return stages.Start{Inside: open, From: stages.StartFromGuess}
	default:
		return stages.Start{Inside: open, From: stages.StartFromRendered, Evidence: stages.LookedUp}
	}
}

// guessStart says inside only where a reply nearly must start there, since an
// answer that is taken for reasoning reaches the client late.
func (s *Session) guessStart(f *format.Format) stages.Start {
	if s.prompt.Continues || s.HasParser() { // whose content is the answer
		return stages.Start{From: stages.StartFromGuess}
	}
	m := s.known()
	m.mu.Lock()
	score, seen := m.starts[s.prompt.shape()]
	m.mu.Unlock()
	if seen {
		return stages.Start{Inside: score > 0, From: stages.StartFromEarlierReply}
	}
	return stages.Start{Inside: f.StartsInside(s.prompt.switches()), From: stages.StartFromGuess}
}

// SawStart implements [stages.Backend]. A client can have any model write a closer,
// so a reply that started outside takes several in a row to outweigh it.
func (s *Session) SawStart(inside bool) {
	const outweighed = -2
	m, shape := s.known(), s.prompt.shape()
	m.mu.Lock()
	defer m.mu.Unlock()
	score := outweighed
	if inside {
		score = min(m.starts[shape]+1, 1)
	}
	delete(m.starts, shape)
	m.starts = insert(m.starts, maxShapes, shape, score)
}

func (s *Session) renderedOpen(f *format.Format) (open, known bool) {
	switch rendered, ok := s.rendered(); {
	case !ok:
		return false, false
	case rendered.text == "":
		return s.idsOpen(f, rendered.ids)
	case s.prompt.Continues:
		open, _ = f.LeavesOpen(rendered.text)
		return open, true
	default:
		return f.Opens(rendered.text), true
	}
}

// rendered returns the backend's rendering of a prompt of the request's shape.
func (s *Session) rendered() (rendering, bool) {
	r := s.Dialect().render
	if r.path == "" {
		return rendering{}, false
	}
	out, err := s.render(s.prompt.request(r))
	return out, s.note(err)
}

// render returns the backend's rendering of a chat request.
func (s *Session) render(request string) (rendering, error) {
	server, d, name, r := s.server, s.Dialect(), s.name, s.Dialect().render
	r.body = request
	return lookUp(s, &s.known().renderings, digest(request), func() (rendering, error) { return server.render(server.ctx, d, r, name) })
}

// tailOpen reports whether the reply's own prompt, which ends with tail, ends with the opener.
func (s *Session) tailOpen(f *format.Format, tail []int32) (open, known bool) {
	if len(tail) == 0 || s.prompt.Continues { // the opener of a continued message can lie before the tail
		return false, false
	}
	if open, known = s.idsOpen(f, tail); known {
		return open, true
	}
	if s.endsAsRendered(stages.Sighting{PromptTail: tail}) {
		return s.renderedOpen(f)
	}
	if _, tokenizes := s.Vocabulary(f.Open[0]); !tokenizes {
		return false, false
	}
	text, known := s.Detokenize(tail)
	return f.Opens(text), known
}

// mostPadding is how many tokens can follow a marker that ends a prompt, a label's included.
const mostPadding = 3

// endsWithEmptyBlock reports whether a prompt's last ids are those of both markers, which
// is too much for another model's tokenizer to have by chance.
func (s *Session) endsWithEmptyBlock(f *format.Format, tail []int32) bool {
	opener, _ := s.Vocabulary(f.Open[0])
	closer, _ := s.Vocabulary(f.Close[0])
	if len(opener) != 1 || len(closer) != 1 {
		return false
	}
	end := last(tail, 4) // each with its padding
	at := slices.Index(end, opener[0])
	return at >= 0 && slices.Contains(end[at:], closer[0])
}

// idsOpen reports whether a prompt that ends with tail ends with the opener. It
// can tell only if a spelling of the opener is one token.
func (s *Session) idsOpen(f *format.Format, tail []int32) (open, known bool) {
	var openers []int32
	for _, opener := range f.Open {
		if ids, _ := s.Vocabulary(opener); len(ids) == 1 {
			openers = append(openers, ids[0])
		}
	}
	if len(openers) == 0 {
		return false, false
	}
	at := len(tail)
	for at > 0 && !slices.Contains(openers, tail[at-1]) {
		at--
	}
	after := tail[at:]
	if at == 0 || len(after) == 0 {
		return at > 0, true
	}
	if closer, _ := s.Vocabulary(f.Close[0]); len(after) > mostPadding || len(closer) == 1 && slices.Contains(after, closer[0]) {
		return false, true
	}
	if lineBreak, _ := s.Vocabulary("\n"); slices.Equal(after, lineBreak) {
		return true, true
	}
	server, d, name, ids := s.server, s.Dialect(), s.name, slices.Clone(after)
	text, err := lookUp(s, &s.known().texts, fmt.Sprint(ids), func() (string, error) { return server.detokenize(server.ctx, d, name, ids) })
	text = strings.TrimSpace(text)
	return text == "" || text == strings.TrimSpace(f.Label), s.note(err)
}
