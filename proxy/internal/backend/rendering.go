package backend

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/tidwall/sjson"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

// A rendering is a prompt or a template, as ids or text or both.
type rendering struct {
	ids    []int32
	text   string
	digest string

	// What a server says beside a template.
	parses       bool // it splits this model's reasoning
	namesProcess bool // the digest changes with every restart
}

// askToRender returns what one look-up gives of a rendering.
func (s *Server) askToRender(ctx context.Context, r route, model string) (rendering, error) {
	reply, err := s.ask(ctx, r, model, nil)
	answer := reply.Get(r.output)
	out := rendering{ids: idsOf(answer), text: strings.Clone(answer.Str), parses: r.parses != nil && r.parses(reply)}
	process := reply.Get(r.process).Str
	out.digest, out.namesProcess = digest(answer.String()+process), process != ""
	if r.text != "" {
		out.text = strings.Clone(reply.Get(r.text).Str)
	}
	if err == nil && len(out.ids) == 0 && out.text == "" {
		err = errUnreadable
	}
	return out, err
}

func (s *Server) render(ctx context.Context, d *Dialect, r route, model string) (rendering, error) {
	out, err := s.askToRender(ctx, r, model)
	if err == nil && out.text == "" {
		// Without the text, the ids may still tell.
		if out.text, err = s.detokenize(ctx, d, model, out.ids); isFinal(err) {
			err = nil
		}
		out.digest = digest(out.digest + out.text) // a model can be another's with its markers renamed
	}
	return out, err
}

// thinkingOn is a plain prompt with the usual switches on.
var thinkingOn = Prompt{Arguments: map[string]string{"enable_thinking": "true", "thinking": "true"}}

// sampleRoute gives a model's template, or else a prompt rendered with thinking on.
// It shows the format, and changes when the template or the tokenizer does.
func sampleRoute(d *Dialect) route {
	r := d.template
	if r.path == "" {
		r = d.render
		r.body = thinkingOn.request(r)
	}
	return r
}

// The made-up turns of the assistant.
const (
	answeredTurn = iota
	thoughtTurn
	toolLoopTurn
)

// sampleTurns returns a request to render for each of them.
func sampleTurns(d *Dialect) [3]string {
	set := func(body, path string, value any) string {
		body, _ = sjson.Set(body, path, value) // fails only on a bad path
		return body
	}
	think := func(body string) string {
		if d.HistoryField&stages.FieldReasoning != 0 {
			body = set(body, "messages.1.reasoning", format.SampleThought)
		}
		return set(body, "messages.1.reasoning_content", format.SampleThought)
	}
	ended, looping := thinkingOn, thinkingOn
	ended.NoGenerationPrompt, looping.AfterTool = true, true
	answered := set(set(ended.request(d.render), "messages.1.role", "assistant"), "messages.1.content", format.SampleAnswer)
	loop := set(looping.request(d.render), "messages.1.content", format.SampleAnswer)
	return [...]string{answeredTurn: answered, thoughtTurn: think(answered), toolLoopTurn: think(loop)}
}

// sampleRenderings has the backend render the made-up conversation.
func (s *Session) sampleRenderings() (r format.Renderings) {
	d := s.Dialect()
	if d.render.path == "" || s.sample.text == "" {
		return r
	}
	text := func(request string) string {
		out, err := s.render(request)
		s.note(err)
		return out.text
	}
	if r.Prompt = s.sample.text; d.template.path != "" {
		r.Prompt = text(thinkingOn.request(d.render))
	}
	turns := sampleTurns(d)
	r.Answered, r.Thought = text(turns[answeredTurn]), []string{text(turns[thoughtTurn]), text(turns[toolLoopTurn])}
	return r
}

func digest(text string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text))) }
