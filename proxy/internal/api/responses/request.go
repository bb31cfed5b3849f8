// Package responses serves OpenAI's /v1/responses: from the backend's chat route, or
// from its own if it must hold or do something.
package responses

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/api/chat"
	"thinkwire/proxy/internal/backend"
	"thinkwire/sse"
)

// The routes.
var (
	API = api.API{Route: "/v1/responses", Parse: parse, Error: errorBody}
	// Stored is for a response that the backend has kept. Its Parse takes that response in
	// place of a request, most of which it repeats.
	Stored = api.API{Route: "/v1/responses/{id}", Parse: parseStored, Error: errorBody}
)

// stateKeys are the members that only a server that keeps state can serve.
var stateKeys = []string{"previous_response_id", "conversation", "prompt", "background"}

var keys = chat.BuilderKeys(slices.Concat(stateKeys, []string{
	"input", "instructions", "tools", "tool_choice", "parallel_tool_calls", "text", "max_output_tokens", "store",
	"include", "top_logprobs", "metadata",
})...)

func parse(raw api.Body, server api.Server, options api.Options) (*api.Request, error) {
	body := raw.Read(keys...)
	server.Bind(body.String("model"), backend.Prompt{})
	need := stateNeed(body)
	switch {
	case options.Observe && !options.OverChat:
		return parseNative(raw, server, options, "observe")
	case options.OverChat, options.Responses == "chat" && need == "":
		return translate(body, server, options)
	case options.Responses == "chat":
		body.Fail(need, "needs the backend's own Responses route, and upstream.responses is chat")
		return &api.Request{Model: body.String("model")}, body.Err()
	}
	if need == "" && hostsTool(body, server, options) {
		need = "tools"
	}
	if need != "" {
		return parseNative(raw, server, options, need)
	}
	// State must not be lost on a guess, so a backend that may store gets the request.
	stores, known := false, true
	if body.Bool("store", true) && (options.Responses == "auto" || body.Has("store")) {
		stores, known = server.StoresResponses()
	}
	switch {
	case stores && body.Has("store"):
		need = "store"
	case !stores && known && options.Responses == "auto":
		return translate(body, server, options)
	}
	return parseNative(raw, server, options, need)
}

// stateNeed names the member, if any, by which a request asks the server to hold or do something.
func stateNeed(body api.Object) string {
	for _, key := range stateKeys {
		if value := body.Get(key); body.Has(key) && value.Type != gjson.False && value.Raw != `""` {
			return key
		}
	}
	for item := range sse.Elements(body.Raw("input")) {
		if kind := sse.StringIn(item, "type"); kind == "item_reference" || kind == "" && sse.Member(item, "role") == "" && sse.Member(item, "id") != "" {
			return "input"
		}
	}
	if choice := body.Get("tool_choice"); choice.IsObject() && choice.Get("type").Str != "allowed_tools" && isHosted(choice) {
		return "tool_choice"
	}
	return ""
}

// harmonyTools are the types that vLLM and SGLang can run for gpt-oss.
var harmonyTools = []string{"web_search_preview", "code_interpreter", "mcp"}

// hostsTool reports whether the request offers a tool that the backend is known to run itself.
func hostsTool(body api.Object, server api.Server, options api.Options) bool {
	return slices.ContainsFunc(body.Get("tools").Array(), func(tool gjson.Result) bool {
		switch {
		case !isHosted(tool):
			return false
		case options.Responses == "native":
			return true
		case slices.Contains(harmonyTools, tool.Get("type").Str) && server.HostsHarmonyTools():
			return true
		case !server.Dialect().IsGateway():
			return false
		}
		stores, _ := server.StoresResponses() // a provider with an API of its own, and not a bridge to chat
		return stores
	})
}

func translate(body api.Object, server api.Server, options api.Options) (*api.Request, error) {
	b := chat.NewBuilder(body, server, options)
	b.SetLimit("max_output_tokens")
	b.SetFormat(body.Object("text", "format"), "format")
	if top := body.Int("top_logprobs", 0); top > 0 || body.Get("include").Get(`#(=="message.output_text.logprobs")`).Exists() {
		b.Set("logprobs", "true")
		b.Set("top_logprobs", strconv.Itoa(top))
	}
	tools := newToolbox(b, body)
	translateInput(b, body, tools)
	b.SetToolChoice(tools.choice)
	return b.Request(&encoder{id: "resp_" + options.ID, envelope: envelopeFor(body), tools: tools.byChatName})
}

// envelopeFor returns the members of a response that repeat its request.
func envelopeFor(body api.Object) []byte {
	envelope := fmt.Appendf(nil, `{"id":"","object":"response","created_at":%d,"status":"in_progress","error":null,"incomplete_details":null,`+
		`"output":[],"usage":null,"store":false,"background":false,"previous_response_id":null,"truncation":"disabled"`, time.Now().Unix())
	for _, member := range [...]struct{ key, fallback string }{
		{"model", `""`}, {"instructions", "null"}, {"max_output_tokens", "null"}, {"metadata", "{}"}, {"parallel_tool_calls", "true"},
		{"reasoning", "null"}, {"temperature", "null"}, {"top_p", "null"}, {"text", `{"format":{"type":"text"}}`},
		{"tool_choice", `"auto"`}, {"tools", "[]"},
	} {
		if body.Has(member.key) {
			member.fallback = body.Get(member.key).Raw
		}
		envelope = fmt.Appendf(envelope, ",%q:%s", member.key, member.fallback)
	}
	return append(envelope, '}')
}

// errorCode returns the code by which agents know to shorten a conversation, or else the backend's, or the type.
func errorCode(f *api.Failure) string {
	if f.TooLong {
		return "context_length_exceeded"
	}
	return cmp.Or(f.Code, f.Type())
}

func errorBody(f *api.Failure) []byte {
	param := "null"
	if f.TooLong {
		param = `"input"`
	} else if f.Param != "" {
		param = api.Quote(f.Param)
	}
	return fmt.Appendf(nil, `{"error":{"message":%s,"type":%q,"param":%s,"code":%q}}`, api.Quote(f.Message), f.Type(), param, errorCode(f))
}
