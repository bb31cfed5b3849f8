package proxytest

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/sse"
)

// A Chat is a chat reply as a client would put it together, streamed or whole.
type Chat struct {
	Response
	Choice           // the first
	Choices []Choice // by index
	Events  []gjson.Result
	Done    bool         // [DONE] came
	Error   gjson.Result // from an event or the body

	Usage     gjson.Result // the last
	Count     int          // its reasoning tokens, or -1
	Estimated bool

	// Faults lists what would trip up a client.
	Faults []string
}

// A Choice is one choice of a [Chat].
type Choice struct {
	Reasoning, Content, Finish string
	Calls                      []Call
	IDs                        []int
	Logprobs                   []string // the token of each

	roles int
}

// A Call is a tool call.
type Call struct{ Name, Arguments string }

// Ask returns a chat request for model "m" with one message, which by default is
// also the engine's script, and any further members.
func Ask(message string, members ...string) string {
	all := append([]string{`"model":"m","messages":[{"role":"user","content":` + string(sse.AppendString(nil, message)) + `}]`}, members...)
	return "{" + strings.Join(all, ",") + "}"
}

// The members for each form of reply.
const (
	Streamed = `"stream":true,"stream_options":{"include_usage":true}`
	Whole    = `"stream":false`
	// Unstreamed is whole on the backend's side too, as best_of cannot be streamed.
	Unstreamed = `"stream":false,"best_of":1`
)

// Chat makes a chat request, and fails the test if the reply has faults.
func (p *Proxy) Chat(body string, headers ...string) Chat {
	p.t.Helper()
	chat := ParseChat(p.Do(http.MethodPost, "/v1/chat/completions", body, headers...))
	if len(chat.Faults) > 0 {
		p.t.Errorf("%s in the reply to %s:\n%s", strings.Join(chat.Faults, "; "), body, chat.Body)
	}
	return chat
}

// ParseChat puts a reply together.
func ParseChat(response Response) Chat {
	c := Chat{Response: response, Count: -1}
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		c.add(response.Body, "message")
	} else {
		for rest := []byte(response.Body); len(rest) > 0; {
			var e sse.Event
			e, rest = sse.Cut(rest)
			switch {
			case e.Data == nil:
			case c.Done:
				c.fault("an event after [DONE]")
			case string(e.Data) == "[DONE]":
				c.Done = true
			default:
				c.add(string(e.Data), "delta")
			}
		}
	}
	if len(c.Choices) > 0 {
		c.Choice = c.Choices[0]
	}
	return c
}

func (c *Chat) fault(format string, args ...any) {
	c.Faults = append(c.Faults, fmt.Sprintf(format, args...))
}

func (c *Chat) add(data, key string) {
	if !gjson.Valid(data) {
		c.fault("invalid JSON")
		return
	}
	event := gjson.Parse(data)
	c.Events = append(c.Events, event)
	if e := event.Get("error"); e.Exists() {
		c.Error = e
	}
	if usage := event.Get("usage"); usage.IsObject() {
		c.Usage, c.Estimated = usage, usage.Get("completion_tokens_details.reasoning_tokens_estimated").Bool()
		if count := usage.Get("completion_tokens_details.reasoning_tokens"); count.Exists() {
			c.Count = int(count.Int())
		}
		if c.Count > int(max(usage.Get("completion_tokens").Int(), usage.Get("total_tokens").Int()-usage.Get("prompt_tokens").Int())) {
			c.fault("more reasoning tokens than completion tokens")
		}
	}
	for choice := range event.Get("choices").Values() {
		index := int(choice.Get("index").Int())
		for len(c.Choices) <= index {
			c.Choices = append(c.Choices, Choice{})
		}
		c.addChoice(&c.Choices[index], choice, key)
	}
}

func (c *Chat) addChoice(to *Choice, choice gjson.Result, key string) {
	message := choice.Get(key)
	reasoning, content := cmp.Or(message.Get("reasoning_content").Str, message.Get("reasoning").Str), message.Get("content").Str
	switch {
	case key == "delta" && reasoning != "" && content != "":
		c.fault("reasoning and answer in one delta")
	case to.Finish != "" && reasoning+content+choice.Get("finish_reason").Str != "":
		c.fault("text or a second finish after the finish")
	case message.Get("role").Type == gjson.String:
		to.roles++
		if to.roles > 1 || to.Reasoning+to.Content != "" {
			c.fault("a role that is not first")
		}
	}
	to.Reasoning, to.Content = to.Reasoning+reasoning, to.Content+content
	to.Finish = cmp.Or(choice.Get("finish_reason").Str, to.Finish)
	for _, call := range message.Get("tool_calls").Array() {
		if name := call.Get("function.name").Str; name != "" {
			to.Calls = append(to.Calls, Call{Name: name})
		}
		to.Calls[len(to.Calls)-1].Arguments += call.Get("function.arguments").Str
	}
	for _, id := range choice.Get("token_ids").Array() {
		to.IDs = append(to.IDs, int(id.Int()))
	}
	for _, entry := range choice.Get("logprobs.content").Array() {
		to.Logprobs = append(to.Logprobs, entry.Get("token").Str)
	}
}
