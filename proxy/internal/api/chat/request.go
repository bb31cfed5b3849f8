// Package chat serves /v1/chat/completions, and reads the backend's chat route for the other APIs too.
package chat

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/api/blocks"
	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// The routes whose replies are chat completions.
var (
	API = api.API{Route: "/v1/chat/completions", Parse: parse, Error: api.ChatError}
	// Invocations is SageMaker's name for the route, where the body has messages.
	Invocations = api.API{Route: "/invocations", Parse: parse, Error: api.ChatError}
	// Batch is vLLM's route for several conversations, each of which is a choice.
	Batch = api.API{Route: "/v1/chat/completions/batch", Parse: parseBatch, Error: api.ChatError}
)

var keys = slices.Concat(api.CommonKeys, extraKeys, constraintKeys, switchKeys, []string{
	"messages", "n", "tools", "functions", "tool_choice", "parallel_tool_calls", "stop", "include_stop_str_in_output",
	"max_tokens", "max_completion_tokens", "stop_token_ids", "stop_regex", "thinking_token_budget", "thinking_budget_tokens",
})

// A codec is for one chat request.
type codec struct {
	body      api.Body
	members   api.Object
	server    api.Server
	options   api.Options
	dialect   *backend.Dialect
	turns     []string // the assistant's messages
	continues bool     // the last message is the assistant's, and is continued
	added     []backend.Addition
	digests   func() []stages.Digest // see [digest.Conversation]; nil without tools

	// Of a request that was translated from another API:
	encoder blocks.Encoder
	chosen  []backend.Addition // by the translation
}

func parse(raw api.Body, server api.Server, options api.Options) (*api.Request, error) {
	return (&codec{body: raw, server: server, options: options}).parse()
}

func (e *codec) parse() (*api.Request, error) {
	e.members, e.dialect = e.body.Read(keys...), e.server.Dialect()
	body, dialect, r := e.members, e.dialect, &api.Request{Codec: e}
	api.ReadCommon(body, r)
	if r.Choices = max(body.Int("n", 1), 1); r.Choices > reply.MaxChoices {
		body.Fail("n", "must be at most "+strconv.Itoa(reply.MaxChoices))
	}
	readSwitches(body, &r.Prompt)
	if body.IsList("messages") { // else the backend says what is wrong with it
		e.readMessages(e.body.Messages(), r)
	}
	e.continues = r.Prompt.Continues
	readTools(body, r)
	e.offerHistory(&r.Request)
	readLimits(body, &r.Asked)
	r.Asked.StopTokens = body.Get("stop_token_ids").Get("0").Exists() || body.Has("stop_regex")
	readExtras(body, &r.Request, dialect)
	r.Asked.Budget = readBudget(body)
	r.Asked.Constraint = readConstraint(body, dialect)
	r.Asked.Constraint.Unproven = r.Asked.Constraint.Kind != stages.Unconstrained && dialect.IsGateway() // which may drop it
	r.Shape = api.ShapeOf(r.Members, [...]int{int(r.Asked.Extras), min(r.Choices, 2), int(r.Asked.Constraint.Kind)})
	return r, body.Err()
}

func (e *codec) readMessages(messages iter.Seq[string], r *api.Request) {
	body := e.members
	last := api.ReadTurns(&r.Prompt, messages, func(message string) string {
		role := roleOf(message)
		if role == "assistant" {
			e.turns = append(e.turns, message)
		}
		return role
	})
	switch message := body.Within("messages", last, "role", "content", "reasoning", "reasoning_content"); message.Get("role").Str {
	case "user", "tool", "function", "system", "developer":
	case "assistant":
		r.MovesStart = "a trailing assistant message"
		if body.Bool("continue_final_message", e.dialect.PrefillWithoutFlag) {
			r.Prompt.Continues, r.Prompt.Continued = true, textOf(message.Get("content"))
		}
	default:
		r.MovesStart = "a last message of an unknown role"
	}
	// With either of these Dynamo takes the client's prompt in place of the template's.
	nvext := body.Object("nvext", "token_data", "use_raw_prompt")
	if nvext.Has("token_data") || nvext.Bool("use_raw_prompt", false) {
		r.MovesStart, r.Prompt.Altered = "a prompt of its own in nvext", true
	}
}

func roleOf(message string) string { return sse.StringIn(message, "role") }

func readTools(body api.Object, r *api.Request) {
	for _, key := range []string{"tools", "functions"} {
		for tool := range sse.Elements(body.Raw(key)) {
			if key == "tools" {
				tool = sse.Member(tool, "function")
			}
			if strings.HasPrefix(tool, "{") {
				r.Tools = append(r.Tools, stages.Tool{Name: sse.StringIn(tool, "name"), Parameters: sse.Member(tool, "parameters"), Strict: sse.Member(tool, "strict") == "true"})
			}
		}
	}
	r.Prompt.Tools = len(r.Tools) > 0

	choice := body.Get("tool_choice")
	name := choice.Get("function.name").Str
	r.Asked.ToolChoice = stages.ToolChoice{
		None: choice.Str == "none", Required: choice.Str == "required" || name != "", Name: name,
		Single: !body.Bool("parallel_tool_calls", true),
	}
}

func (e *codec) Encode(r *stages.Request) (api.Body, error) {
	e.dialect, e.added = e.server.Dialect(), slices.Clone(e.chosen)
	body, err := e.writeHistory(api.WithoutHiding(e.body, r), r)
	if err == nil && r.Send.Prefill != nil {
		body, err = e.writePrefill(body, r)
	}
	if err != nil {
		return body, err
	}
	body = e.writeConstraint(body, r)
	body = e.writeBudget(body, r)
	body = writeLimits(body, r)
	return e.writeExtras(body, r), nil
}

func (e *codec) Additions() []backend.Addition { return e.added }

func (e *codec) Open(r *stages.Request, run *reply.Run, whole bool) (api.Reader, api.Writer) {
	if e.encoder != nil {
		t := &translator{reader: e.newReader(r, run), out: blocks.NewWriter(e.encoder, run, whole, e.options)}
		return t, t.out
	}
	w := e.newPatcher(r, run)
	if whole && r.Send.Extras.Has(stages.Stream) {
		f := &folder{patcher: w, blanks: e.dialect.Blanks}
		return f, f
	}
	return w, w
}

// textOf returns a message's content, which is a string or a list of parts.
func textOf(content gjson.Result) string {
	if !content.IsArray() {
		return strings.Clone(content.Str)
	}
	var text strings.Builder
	for part := range content.Values() {
		text.WriteString(part.Get("text").Str)
	}
	return text.String()
}
