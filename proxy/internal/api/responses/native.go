package responses

import (
	"slices"
	"strings"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/api/blocks"
	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/redact"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

var nativeKeys = slices.Concat(api.CommonKeys, []string{
	"id", "input", "instructions", "tools", "tool_choice", "parallel_tool_calls", "text", "stop", "include_stop_str_in_output", "max_output_tokens",
	"background", "store", "metadata", "conversation", "previous_response_id", "skip_special_tokens", "thinking_token_budget", "thinking", "enable_thinking", "chat_template_args",
})

// A native is the codec for a request that goes to the backend's own Responses route.
type native struct {
	body    api.Body
	members api.Object
	server  api.Server
	options api.Options
	prompt  backend.Prompt
	need    string // the member that asks for state, if any does
	note    string // for whoever fetches the response
	added   []backend.Addition
}

func parseNative(raw api.Body, server api.Server, options api.Options, need string) (*api.Request, error) {
	body := raw.Read(nativeKeys...)
	n := &native{body: raw, members: body, server: server, options: options, need: need}
	r := &api.Request{Codec: n, MayGoOverChat: need == "", RepeatsReply: true}
	api.ReadCommon(body, r)
	r.Inflexible, r.Background = true, body.Bool("background", false)
	r.Shape = api.ShapeOf(r.Members, "native")
	readPrompt(body, r)
	n.prompt = r.Prompt

	p := &r.Asked
	for _, stop := range body.Get("stop").Array() {
		p.Stop = append(p.Stop, stop.Str)
	}
	p.KeepStop, p.MaxTokens = body.Bool("include_stop_str_in_output", false), max(body.Int("max_output_tokens", 0), 0)
	p.AwaitUsage = true // a response that is stopped is neither counted nor stored
	if tokens := body.Int("thinking_token_budget", -1); tokens >= 0 {
		p.Budget = stages.Budget{Kind: stages.ClientBudget, Tokens: tokens}
	}
	switch format := body.Get("text").Get("format"); format.Get("type").Str {
	case "json_schema":
		p.Constraint = stages.Constraint{Kind: stages.JSONSchema, Value: format.Get("schema").Raw, Unproven: true}
	case "json_object":
		p.Constraint = stages.Constraint{Kind: stages.JSONObject, Unproven: true}
	}
	choice := body.Get("tool_choice")
	p.ToolChoice = stages.ToolChoice{None: choice.Str == "none", Single: !body.Bool("parallel_tool_calls", true)}
	if choice.Str == "required" || choice.Get("type").Str == "function" {
		p.ToolChoice.Required, p.ToolChoice.Name = true, choice.Get("name").Str
	}
	for _, tool := range body.Get("tools").Array() {
		r.Tools = append(r.Tools, stages.Tool{Name: tool.Get("name").Str, Parameters: tool.Get("parameters").Raw})
	}
	if r.CallForStages(); IsAnothers(server, body.Get("previous_response_id").Str, options.Owner) {
		return r, ErrNotOwned
	}
	return r, body.Err()
}

// readPrompt trusts no switch: a look-up renders a chat request, and this route may ignore what that obeys.
func readPrompt(body api.Object, r *api.Request) {
	p := &r.Prompt
	p.SetEffort(body.Within("reasoning", body.Raw("reasoning"), "effort").Get("effort"))
	p.AddArguments(body.Get("chat_template_kwargs"))
	p.Tools = body.Get("tools").Get("0").Exists()
	p.Altered = p.Altered || p.Effort != "" || len(p.Arguments) > 0 || r.MovesStart != "" ||
		slices.ContainsFunc([]string{"reasoning_effort", "thinking", "enable_thinking", "chat_template_args"}, body.Has)
	if instructions := body.Get("instructions"); instructions.Str != "" {
		p.AddSystem(instructions.Raw)
	}
	input := body.Raw("input")
	if !body.IsList("input") {
		p.SetUser(input)
		return
	}
	last := api.ReadTurns(p, sse.Elements(input), roleOf)
	body.Within("input", last, "type", "role") // refuses a repeat of either
	if last != "" && !slices.Contains([]string{"user", "tool", "system", "developer"}, roleOf(last)) {
		r.MovesStart, p.Altered = "a last input item that is neither the user's nor a tool's result", true
	}
}

// roleOf returns the role of the chat message that an input item becomes.
func roleOf(item string) string {
	switch kind := sse.StringIn(item, "type"); {
	case kind == "" || kind == "message":
		return sse.StringIn(item, "role")
	case strings.HasSuffix(kind, "_output") || kind == "mcp_approval_response":
		return "tool"
	}
	return ""
}

// obstacle names what a stage has asked for that this route cannot do.
func (n *native) obstacle(r *stages.Request) string {
	switch {
	case r.Send.Budget.Kind != stages.Unlimited && r.Send.Budget != r.Asked.Budget, r.Expects(stages.Pause):
		return "a thinking budget or another pause"
	case r.Send.Constraint != r.Asked.Constraint, r.Send.ToolChoice != r.Asked.ToolChoice:
		return "thinking before an output format or a forced call"
	case r.Send.Extras.Has(stages.RawText):
		return "parsing tool calls in the backend's place"
	case r.Send.MaxTokens != r.Asked.MaxTokens:
		return "a change of the token limit"
	case r.Send.History != nil && n.members.Get("input").Get(`#(type=="reasoning")`).Exists():
		return "the reasoning of earlier turns"
	case r.Send.Budget.Kind == stages.ClientBudget && n.need == "":
		return "a thinking budget" // which the backend may ignore
	case r.Expects(stages.Halt) && n.need == "":
		return "an early end" // which here does not stop the backend
	}
	return ""
}

func (n *native) Encode(r *stages.Request) (api.Body, error) {
	if n.options.Observe {
		r.Send.Extras = r.Asked.Extras
		return n.body, nil
	}
	if obstacle := n.obstacle(r); obstacle != "" {
		return n.body, stages.Refuse("%s needs the backend's own Responses route, on which the proxy cannot see to %s as its config asks", n.need, obstacle)
	}
	background := n.members.Bool("background", false)
	if background && r.Send.Hiding == stages.Enforced {
		return n.body, stages.Refuse("background is not allowed on this server, which keeps reasoning hidden and so serves no stored response")
	}
	// The events of a background response are numbered alike each time that it is streamed.
	n.options.ChunkHeartbeat = n.options.ChunkHeartbeat && !background

	body := api.WithoutHiding(n.body, r)
	n.added = nil
	add := func(a backend.Addition, path, raw string) {
		if n.server.Dialect().Takes(a) {
			body, n.added = body.Set(path, raw), append(n.added, a)
		}
	}
	if r.Send.Extras.Has(stages.Special) {
		add(backend.AddedSpecial, string(backend.AddedSpecial), "false") // some ignore it, so the stages are not told
	}
	if n.note = n.noteFor(r); n.note != "" && n.members.Bool("store", true) && !n.members.Get("metadata").IsArray() {
		add("metadata", "metadata."+noteKey, api.Quote(n.note))
	}
	r.Send.Extras = r.Asked.Extras
	return api.WriteStops(body, r), nil
}

func (n *native) Additions() []backend.Addition { return n.added }

func (n *native) Open(r *stages.Request, run *reply.Run, whole bool) (api.Reader, api.Writer) {
	e := &encoder{
		envelope: []byte(`{"object":"response"}`), policy: redact.For(r.Send.Hiding), skipEvents: n.options.SkipEvents,
		native: true, calls: map[string]*blocks.Item{}, byOrigin: map[*blocks.Item]*item{},
	}
	afterTool := n.prompt
	afterTool.AfterTool, afterTool.Tools = true, true
	rd := &reader{
		run: run, encoder: e, out: blocks.NewWriter(e, run, whole, n.options), server: n.server, afterTool: afterTool,
		nesting: n.options.Nesting, limit: r.Send.MaxTokens, note: n.note, checksCalls: r.Send.Hiding.Hides() && r.Send.ToolChoice.Required,
		byID: map[string]*source{}, byIndex: map[int]*source{},
	}
	return rd, rd.out
}
