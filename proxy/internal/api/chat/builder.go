package chat

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/api/blocks"
	"thinkwire/proxy/internal/backend"
	"thinkwire/stages"
)

// carriedKeys mean on the other APIs what they do in a chat request, as their own or as
// extensions that servers take there.
var carriedKeys = slices.Concat(constraintKeys, []string{
	"model", "stream", "temperature", "top_p", "top_k", "min_p", "seed", "frequency_penalty", "presence_penalty", "repetition_penalty",
	"logit_bias", "min_tokens", "ignore_eos", "stop", "stop_token_ids", "include_stop_str_in_output", "skip_special_tokens",
	"bad_words", "stop_regex", "enable_thinking", "chat_template_args", "include_reasoning", "thinking_token_budget", "chat_template_kwargs", "mm_processor_kwargs",
	"cache_salt", "priority", "user",
})

// BuilderKeys returns the members that a [Builder] reads itself, and those others.
func BuilderKeys(others ...string) []string {
	return slices.Concat(carriedKeys, []string{"reasoning_effort", "reasoning"}, others)
}

// A Builder makes a chat request out of one of another API. The same conversation gives
// the same messages on every turn, so that the backend's prefix cache is kept.
type Builder struct {
	Conversation
	// These go to the stages, and not into the body.
	Hiding stages.Hiding
	Budget stages.Budget

	source  api.Object
	server  api.Server
	options api.Options
	shape   uint64
	members api.JSON
	tools   []byte
	chosen  []backend.Addition
}

// NewBuilder starts on a request whose [BuilderKeys] have been located in source.
func NewBuilder(source api.Object, server api.Server, options api.Options) *Builder {
	b := &Builder{source: source, server: server, options: options, members: "{}", shape: api.ShapeOf(source.Keys(), "translated")}
	server.Bind(source.String("model"), backend.Prompt{})
	server.RecallRefusals(b.shape)
	for _, key := range carriedKeys {
		if source.Has(key) {
			b.Set(key, source.Get(key).Raw)
		}
	}
	reasoning := source.Within("reasoning", source.Raw("reasoning"), "effort", "exclude", "max_tokens", "enabled")
	b.SetEffort(cmp.Or(reasoning.String("effort"), source.String("reasoning_effort")))
	if reasoning.Has("enabled") {
		b.SetThinking(reasoning.Bool("enabled", true))
	}
	for _, key := range []string{"exclude", "max_tokens"} {
		if reasoning.Has(key) {
			b.Set("reasoning."+key, reasoning.Get(key).Raw)
		}
	}
	b.Conversation = Conversation{
		messages:        append(options.Buffers.Take(source.Size()+source.Size()/8), '['),
		field:           cmp.Or(server.Dialect().HistoryField, stages.FieldReasoningContent),
		keepsLateSystem: sync.OnceValue(func() bool { return server.KeepsLateSystem() && b.choose("system") }),
	}
	return b
}

// choose reports whether the backend may be tried with a choice, which is then noted; see [backend.Chosen].
func (b *Builder) choose(word string) bool {
	a := backend.Chosen(word)
	takes := b.server.Dialect().Takes(a)
	if takes {
		b.chosen = append(b.chosen, a)
	}
	return takes
}

// Set gives a member a JSON value.
func (b *Builder) Set(path, raw string) { b.members = b.members.Set(path, raw) }

// SetLimit carries the token limit under that key.
func (b *Builder) SetLimit(key string) {
	switch limit := b.source.Int(key, 1); {
	case limit < 1:
		b.source.Fail(key, "must be at least 1")
	case !b.source.Has(key), b.options.Unlimited:
	case !b.server.Dialect().IsGateway() || b.choose("max_completion_tokens"): // which OpenAI's refusal asks for
		b.Set("max_tokens", strconv.Itoa(limit))
	default:
		b.Set("max_completion_tokens", strconv.Itoa(limit))
	}
}

// SetThinking turns thinking on or off, unless the client has spoken to the template itself.
func (b *Builder) SetThinking(on bool) {
	arguments := b.source.Get("chat_template_kwargs")
	switch {
	case arguments.Get("enable_thinking").Exists(), arguments.Get("thinking").Exists():
	case b.server.Dialect().TakesTemplateArguments():
		if b.choose("chat_template_kwargs") { // a template reads one of the two
			b.Set("chat_template_kwargs.enable_thinking", strconv.FormatBool(on))
			b.Set("chat_template_kwargs.thinking", strconv.FormatBool(on))
		}
	case !on && b.choose("none.reasoning_effort"):
		b.Set("reasoning_effort", `"none"`)
	}
}

// usualEfforts are the three that every server takes, for the efforts that some refuse.
var usualEfforts = map[string]string{"minimal": "low", "low": "low", "medium": "medium", "high": "high", "xhigh": "high", "max": "high"}

// SetEffort carries a reasoning effort, if that is a known one.
func (b *Builder) SetEffort(effort string) {
	switch usual := usualEfforts[effort]; {
	case effort == "none":
		b.SetThinking(false)
	case usual == "":
	case b.choose(effort + ".reasoning_effort"):
		b.Set("reasoning_effort", api.Quote(effort))
	case usual != effort:
		b.SetEffort(usual)
	}
}

// SetFormat carries an output format, in the form that both other APIs have.
func (b *Builder) SetFormat(holder api.Object, key string) {
	format := holder.Object(key, "type", "name", "description", "schema", "strict")
	switch format.String("type") {
	case "", "text":
		if format.Has("schema") {
			format.Need("type")
		}
	case "json_object":
		b.Set("response_format", `{"type":"json_object"}`)
	case "json_schema":
		if !format.Get("schema").IsObject() {
			format.Fail("schema", "must be an object")
		}
		schema := appendMembers([]byte(`{"name":`+api.Quote(cmp.Or(format.String("name"), "output"))), format, "description", "schema", "strict")
		b.Set("response_format", `{"type":"json_schema","json_schema":`+string(schema)+"}}")
	default:
		format.Unsupported("type")
	}
}

func appendMembers(dst []byte, from api.Object, keys ...string) []byte {
	for _, key := range keys {
		if from.Has(key) {
			dst = fmt.Appendf(dst, `,%q:%s`, key, from.Get(key).Raw)
		}
	}
	return dst
}

// A Tool is a function that the model may call.
type Tool struct {
	Name, Description string
	Parameters        string // a JSON schema, or empty
	Strict            bool
}

// ToolOf returns the tool that an object describes, whose schema is under key.
func ToolOf(tool api.Object, name, key string) Tool {
	t := Tool{Name: name, Description: tool.String("description"), Strict: tool.Bool("strict", false)}
	if tool.Object(key); tool.Has(key) {
		t.Parameters = tool.Get(key).Raw
	}
	return t
}

// AddTool adds a tool.
func (b *Builder) AddTool(t Tool) {
	b.tools = fmt.Appendf(b.tools, `,{"type":"function","function":{"name":%s,"description":%s,"parameters":%s`,
		api.Quote(t.Name), api.Quote(t.Description), cmp.Or(t.Parameters, `{"type":"object","properties":{}}`))
	if t.Strict {
		b.tools = append(b.tools, `,"strict":true`...)
	}
	b.tools = append(b.tools, "}}"...)
}

// SetToolChoice carries the choice among the tools that have been added.
func (b *Builder) SetToolChoice(choice stages.ToolChoice) {
	switch {
	case b.tools == nil && choice.Required:
		b.source.Fail("tool_choice", "requires a call, but no tool is left that the backend's chat route can offer")
	case b.tools == nil:
		return
	case choice.Name != "":
		b.Set("tool_choice", `{"type":"function","function":{"name":`+api.Quote(choice.Name)+"}}")
	case choice.Required:
		b.Set("tool_choice", `"required"`)
	case choice.None:
		b.Set("tool_choice", `"none"`)
	}
	if choice.Single {
		b.Set("parallel_tool_calls", "false")
	}
}

// Continue has the reply go on from the last message, which is the assistant's.
func (b *Builder) Continue() {
	if d := b.server.Dialect(); !d.PrefillWithoutFlag && !d.IsGateway() {
		b.Set("continue_final_message", "true")
		b.Set("add_generation_prompt", "false")
	}
}

// Request returns the chat request, whose reply goes to the client through encoder.
func (b *Builder) Request(encoder blocks.Encoder) (*api.Request, error) {
	b.endTurn()
	if err := b.source.Err(); err != nil {
		return &api.Request{Model: b.source.String("model")}, err
	}
	body := api.ChatBody(b.members, bytebuf.View(append(b.messages, ']')), b.ends)
	if b.tools != nil {
		body = body.Set("tools", "["+bytebuf.View(b.tools[len(","):])+"]")
	}
	c := &codec{body: body, server: b.server, options: b.options, encoder: encoder, chosen: b.chosen}
	r, err := c.parse()
	r.Translated, r.Shape = true, b.shape
	r.Asked.Hiding, r.Asked.Budget = max(r.Asked.Hiding, b.Hiding), cmp.Or(r.Asked.Budget, b.Budget)
	if b.hasReasoning {
		r.CallsFor = append(r.CallsFor, "history") // which knows in what form the template reads it
	}
	r.CallForStages()
	return r, err
}
