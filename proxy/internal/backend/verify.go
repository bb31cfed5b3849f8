package backend

import (
	"context"
	"slices"
	"strings"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

// How many of a rendering's last ids are compared. What lies further back can
// hold the time of day.
const (
	promptEndIDs  = 8
	thoughtEndIDs = 32
)

// Verify implements [stages.Backend].
//
// What was looked up earlier holds for a reply if the same model wrote it. The
// reply shows that by a prompt that ends as the stand-in does. Failing that, the
// stand-in is rendered again: a model that was there before the generation began,
// and is there afterwards, is the one that generates.
func (s *Session) Verify(b stages.Belief, seen stages.Sighting) stages.Belief {
	if b.FormatEvidence != stages.LookedUp && b.Start.Evidence != stages.LookedUp {
		return b
	}
	endsAlike := s.endsAsRendered(seen)
	same, known := true, true
	if !endsAlike {
		same, known = s.rendersAlike(s.prompt.request(s.Dialect().render), promptEndIDs)
	}
	if same && seen.Bracketed && b.FormatEvidence == stages.LookedUp {
		// Models whose prompts are alike can still differ in their markers.
		if alike, told := s.rendersAlike(sampleTurns(s.Dialect())[toolLoopTurn], thoughtEndIDs); told {
			same = alike
		}
	}
	if same {
		same, known = s.learnedFromOneModel()
	}
	if !known {
		return b
	}
	if !same {
		b = s.relearn(b, seen)
		if endsAlike = s.endsAsRendered(seen); endsAlike {
			same, _ = s.learnedFromOneModel()
		}
		if !same {
			return b // the reply may be either model's
		}
	}
	return s.confirm(b, endsAlike)
}

// learnedFromOneModel reports whether the model was still the sampled one when the last
// look-up about it was answered. If not, one model's prompt is being read by another's markers.
func (s *Session) learnedFromOneModel() (same, known bool) {
	m, d := s.known(), s.Dialect()
	learned := m.learned.Load()
	if m.checked.Load() >= learned {
		return true, true
	}
	fresh, known := direct(s, func(ctx context.Context) (rendering, error) {
		out, err := s.server.render(ctx, d, sampleRoute(d), s.name)
		if isFinal(err) && s.sample.digest == "" {
			return rendering{}, nil // as before
		}
		return out, err
	})
	endsAlike := endAlike(fresh, s.sample, promptEndIDs) && afterQuestion(fresh.text) == afterQuestion(s.sample.text)
	same = known && (fresh.digest == s.sample.digest || d.template.path == "" && endsAlike)
	if same {
		m.checked.Store(learned)
	}
	return same, known
}

// confirm returns b for a reply that is known to be the looked-up model's.
func (s *Session) confirm(b stages.Belief, endsAlike bool) stages.Belief {
	if b.FormatEvidence == stages.LookedUp {
		b.FormatEvidence = stages.Confirmed
	}
	switch {
	case b.Start.Evidence.Proves():
	case b.Start.From == stages.StartFromPromptIDs, b.Start.From == stages.StartFromRendered && (endsAlike || s.RendersSwitches()):
		b.Start.Evidence = stages.Confirmed
	}
	return b
}

// RendersSwitches reports whether a look-up is known to end the request's prompt as its generation does.
func (s *Session) RendersSwitches() bool {
	return s.Dialect().rendersSwitches && !s.prompt.Unfamiliar || s.prompt.Continues
}

// relearn forgets a model that has been replaced, and returns what holds for the new one.
func (s *Session) relearn(b stages.Belief, seen stages.Sighting) stages.Belief {
	s.server.forget()
	s.model = nil
	if b.FormatEvidence != stages.Declared {
		b.Format, b.FormatFrom = s.Format()
		b.FormatEvidence = stages.FormatEvidence(b.FormatFrom)
	}
	switch {
	case b.Start.Evidence == stages.Declared:
	case !b.Format.Paired():
		b.Start = stages.Start{From: stages.StartFromFormat, Evidence: stages.Confirmed}
	case seen.PromptText != "":
		b.Start = stages.Start{Inside: b.Format.Opens(seen.PromptText), From: stages.StartFromPromptText, Evidence: stages.Confirmed}
	default:
		b.Start = s.Start(b.Format, seen.PromptTail)
	}
	return b
}

// endsAsRendered reports whether the reply's prompt has all that the template puts
// after the last message of the stand-in.
func (s *Session) endsAsRendered(seen stages.Sighting) bool {
	if len(seen.PromptTail) == 0 && seen.PromptText == "" || s.prompt.Continues {
		return false
	}
	one, ok := s.rendered()
	if !ok {
		return false
	}
	reworded := s.prompt
	reworded.reworded = true
	other, err := s.render(reworded.request(s.Dialect().render))
	if !s.note(err) {
		return false
	}
	if seen.PromptText != "" {
		return endsWithShared([]byte(seen.PromptText), []byte(one.text), []byte(other.text))
	}
	return endsWithShared(seen.PromptTail, one.ids, other.ids)
}

// endsWithShared reports whether tail ends with what a and b both end with, or with as much of it as fits.
func endsWithShared[T comparable](tail, a, b []T) bool {
	n := 0
	for n < min(len(a), len(b), len(tail)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n > 0 && slices.Equal(last(tail, n), last(a, n))
}

func last[T any](list []T, n int) []T { return list[max(len(list)-n, 0):] }

// rendersAlike has the backend render a request again, and compares its end with the one that is cached.
func (s *Session) rendersAlike(request string, ids int) (same, known bool) {
	r := s.Dialect().render
	if r.path == "" {
		return false, false
	}
	cached, err := s.render(request)
	if !s.note(err) {
		return false, false
	}
	r.body = request
	fresh, known := direct(s, func(ctx context.Context) (rendering, error) { return s.server.askToRender(ctx, r, s.name) })
	return known && endAlike(fresh, cached, ids), known
}

func endAlike(a, b rendering, ids int) bool {
	if len(a.ids)+len(b.ids) > 0 {
		return slices.Equal(last(a.ids, ids), last(b.ids, ids))
	}
	return afterQuestion(a.text) == afterQuestion(b.text)
}

func afterQuestion(text string) string {
	return text[strings.LastIndex(text, format.SampleQuestion)+1:]
}
