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
	if open, marked := f.LeavesOpen(s.prompt.Continued); marked {
		return stages.Start{Inside: open, From: stages.StartFromMessage}
	}
	// The opener of a continued message can lie before the tail.
	if len(promptTail) > 0 && !s.prompt.Continues {
		if open, known := s.idsOpen(f, promptTail); known {
			return stages.Start{Inside: open, From: stages.StartFromPromptIDs}
		}
	}
	open, known := s.renderedOpen(f)
	switch {
	case !known:
		return stages.Start{Inside: !s.prompt.Continues && f.StartsInside(s.prompt.switches()), From: stages.StartFromGuess}
	case s.prompt.Altered:
		return stages.Start{Inside: open, From: stages.StartFromGuess}
	}
	return stages.Start{Inside: open, From: stages.StartFromRendered}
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
	return s.known().renderings.get(s, digest(request), freshness{}, func() (rendering, error) { return server.render(d, r, name) })
}

// idsOpen reports whether a prompt that ends with tail ends with the opener. It
// can tell only if each opener is one token.
func (s *Session) idsOpen(f *format.Format, tail []int32) (open, known bool) {
	var openers []int32
	for _, opener := range f.Open {
		ids, _ := s.Vocabulary(opener)
		if len(ids) != 1 {
			return false, false
		}
		openers = append(openers, ids[0])
	}
	at := len(tail)
	for at > 0 && !slices.Contains(openers, tail[at-1]) {
		at--
	}
	after := tail[at:]
	if at == 0 || len(after) == 0 {
		return at > 0, true
	}
	if closer, _ := s.Vocabulary(f.Close[0]); len(closer) == 1 && slices.Contains(after, closer[0]) {
		return false, true
	}
	if lineBreak, _ := s.Vocabulary("\n"); slices.Equal(after, lineBreak) {
		return true, true
	}
	server, d, name, ids := s.server, s.Dialect(), s.name, slices.Clone(after)
	text, err := s.known().texts.get(s, fmt.Sprint(ids), freshness{}, func() (string, error) { return server.detokenize(server.ctx, d, name, ids) })
	text = strings.TrimSpace(text)
	return text == "" || text == strings.TrimSpace(f.Label), s.note(err)
}
