package backend

import (
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"github.com/valyala/fasthttp"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

// Opening implements [stages.Backend].
func (s *Session) Opening(f *format.Format) stages.Opening {
	if strings.TrimSpace(s.prompt.Continued) != "" {
		return stages.CannotOpen
	}
	rendered, _ := s.rendered()
	prompt := strings.TrimRightFunc(rendered.text, unicode.IsSpace)
	endsPrompt := func(marker string) bool { return strings.HasSuffix(prompt, strings.TrimSpace(marker)) }
	switch off := s.prompt.switchedOff(f); {
	case !off && s.prompt.Effort != "" && s.prompt.Effort != "none":
		// It asks for reasoning, by a switch that some servers obey only when they generate.
	case slices.ContainsFunc(slices.Concat(f.Close, f.WrapOpen), endsPrompt):
		return stages.CannotOpen
	case off:
		return stages.SwitchedOff
	}
	return stages.MayOpen
}

// Echo returns the markers and padding that the request's prompt ends with.
// llama.cpp repeats them in a whole reply, although they were not generated.
func (s *Session) Echo(f *format.Format) string {
	if !f.Paired() || s.prompt.Continues {
		return ""
	}
	rendered, _ := s.rendered()
	at := strings.LastIndex(rendered.text, f.Open[0])
	if at < 0 {
		return ""
	}
	if rest := strings.TrimSpace(rendered.text[at+len(f.Open[0]):]); rest != "" && rest != f.Close[0] {
		return ""
	}
	return rendered.text[at:]
}

// switchedOff reads the format's own switches and the ones that most templates have.
func (p *Prompt) switchedOff(f *format.Format) bool {
	onUnlessOff := format.Format{
		Start: format.InsideUnlessOff, Off: f.Off,
		Switch: slices.Concat(f.Switch, []string{"enable_thinking", "thinking"}),
	}
	return !onUnlessOff.StartsInside(p.switches())
}

// CanResume implements [stages.Backend]. Some templates cut the reasoning out of
// every assistant message, so that there is nothing to continue from.
func (s *Session) CanResume(f *format.Format) bool {
	form := s.Dialect().Prefill
	switch {
	case s.Dialect().RendersHarmony(f):
		return true
	case form.Field == "" || f.Messages != nil || s.spellsOut(f.Close[0]):
		return false
	case form.Field != "content" || form.FollowsPrompt:
		return true
	}
	prompt := s.prompt
	prompt.Continues = true
	kept, known := s.keepsThought(prompt, "content", sampleBlock(f))
	return kept || !known
}

// RendersHarmony reports whether the server builds the prompts of format f without a
// template. It then continues no message, but begins a new one after the last.
func (d *Dialect) RendersHarmony(f *format.Format) bool {
	return d.Name == "vllm" && f.Name == "gpt_oss"
}

// BansWords reports whether a request can forbid a text of several tokens, in bad_words.
func (d *Dialect) BansWords() bool { return d.Name == "vllm" }

// HistoryField implements [stages.Backend]. It tries a turn of a tool loop, as
// many templates keep the reasoning of no other.
func (s *Session) HistoryField(f *format.Format) stages.Field {
	field, key := s.Dialect().HistoryField, "reasoning"
	if !f.Paired() {
		if field == 0 {
			return stages.FieldReasoningContent
		}
		return field
	}
	// Only a server with a tokenizer route renders a chat request as it would serve it.
	if field == 0 || !s.Has(stages.Tokenizer) {
		return field
	}
	if field == stages.FieldReasoningContent {
		key = "reasoning_content"
	}
	prompt := s.prompt
	prompt.AfterTool, prompt.Continues = true, false
	if kept, known := s.keepsThought(prompt, key, format.SampleThought); kept || !known {
		return field
	}
	if kept, _ := s.keepsThought(prompt, "content", sampleBlock(f)); kept {
		return 0
	}
	return field
}

func sampleBlock(f *format.Format) string {
	before, after := f.Frame()
	return before + format.SampleThought + after
}

// keepsThought renders a prompt whose last assistant message has text under key,
// and reports whether the sample thought is in the result.
func (s *Session) keepsThought(prompt Prompt, key, text string) (kept, known bool) {
	request := prompt.request(s.Dialect().render)
	var last string
	for index, message := range gjson.Get(request, "messages").All() {
		if message.Get("role").Str == "assistant" {
			last = index.String()
		}
	}
	request, _ = sjson.Set(request, "messages."+last+"."+key, text) // fails only on a bad path

	out, err := s.render(request)
	// A server refuses to continue a message that its template has cut.
	refused := prompt.Continues && errors.Is(err, statusError(fasthttp.StatusBadRequest))
	return strings.Contains(out.text, format.SampleThought), s.note(err) && out.text != "" || refused
}

// KeepsLateSystem reports whether a system message in mid-conversation stays in its
// place. Templates also refuse one, drop it or move it to the top. A server that
// does not show its prompts gets the benefit of the doubt.
func (s *Session) KeepsLateSystem() bool {
	const late = "From now on, rhyme."
	r := s.Dialect().render
	if r.path == "" {
		return true
	}
	request, _ := sjson.SetRaw(new(Prompt).request(r), "messages.-1", `{"role":"system","content":"`+late+`"}`) // fails only on a bad path
	out, err := s.render(request)
	if s.note(err) && out.text != "" {
		return strings.Index(out.text, late) > strings.Index(out.text, format.SampleQuestion)
	}
	return !errors.Is(err, statusError(fasthttp.StatusBadRequest)) && !errors.Is(err, statusError(fasthttp.StatusInternalServerError))
}
