package backend

import (
	"cmp"
	"errors"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"thinkwire/sse"
)

// A trialKind says how a reasoning parser shows in a trial generation.
type trialKind uint8

const (
	noTrial       trialKind = iota
	byText                  // as a reasoning field
	byTextOrCount           // or as a reasoning count, even one of 0
)

// A trial asks for enough tokens for an opener, a line break and a word.
// It streams, as older parsers take a whole reply with no closer for an answer.
const (
	chatPath      = "/v1/chat/completions"
	trialMembers  = `"messages":[{"role":"user","content":"Hi"}],"max_tokens":3,"stream":true,"stream_options":{"include_usage":true}`
	plainTrial    = `{` + trialMembers + `}`
	thinkingTrial = `{` + trialMembers + `,"skip_special_tokens":false,"chat_template_kwargs":{"enable_thinking":true,"thinking":true}}`
)

// A finding is what a server has shown of its reasoning parser.
type finding struct {
	parses  bool
	content string // of a trial's reply
}

// try runs a trial generation.
func (s *Server) try(kind trialKind, model string) (finding, error) {
	found, err := s.generate(thinkingTrial, kind, model)
	if errors.Is(err, statusError(fasthttp.StatusBadRequest)) { // with Mistral's tokenizer, vLLM takes no template arguments
		found, err = s.generate(plainTrial, kind, model)
	}
	return found, s.count(chatPath, err)
}

func (s *Server) generate(request string, kind trialKind, model string) (finding, error) {
	stream, err := s.fetch(s.ctx, chatPath, withModel(request, model))
	if err != nil {
		return finding{}, err
	}
	var found finding
	err = errUnreadable
	for len(stream) > 0 {
		var e sse.Event
		e, stream = sse.Cut(stream)
		if sse.Check(e.Data, maxLookupDepth) != nil {
			continue
		}
		event := gjson.ParseBytes(e.Data)
		if problem := event.Get("error"); problem.Type != gjson.Null {
			return finding{}, statusError(cmp.Or(problem.Get("code").Int(), 500))
		}
		found.parses = found.parses || kind.showsParser(event)
		found.content += event.Get("choices.0.delta.content").Str
		err = nil
	}
	return found, err
}

func (k trialKind) showsParser(event gjson.Result) bool {
	delta := event.Get("choices.0.delta")
	counted := event.Get("usage.completion_tokens_details.reasoning_tokens").Type == gjson.Number
	return delta.Get("reasoning").Str+delta.Get("reasoning_content").Str != "" || counted && k == byTextOrCount
}
