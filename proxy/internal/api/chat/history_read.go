package chat

import (
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"thinkwire/internal/digest"
	"thinkwire/stages"
)

// offerHistory tells the stages about the conversation. The digests are made only if one asks.
func (e *codec) offerHistory(r *stages.Request) {
	if r.PlainTurns = e.plainTurns; len(r.Tools) == 0 {
		return
	}
	r.ShowsPrompt = e.showsPrompt()
	e.digests = sync.OnceValue(func() []stages.Digest {
		setting := []string{e.members.Raw("model"), e.members.Raw("tools"), e.members.Raw("functions")}
		if r.Format == nil {
			return digest.Conversation(setting, e.body.Messages(), nil)
		}
		return digest.Conversation(setting, e.body.Messages(), r.Format.Close)
	})
	r.Conversation = func() stages.Digest {
		digests := e.digests()
		if e.continues { // the reply becomes a part of the last message
			return digests[len(digests)-2]
		}
		return digests[len(digests)-1]
	}
}

// plainTurns implements [stages.Request.PlainTurns].
func (e *codec) plainTurns(markers []string) bool {
	escaped := slices.ContainsFunc(markers, func(marker string) bool { return strings.ContainsAny(marker, "\"\\\n\r\t") })
	return !slices.ContainsFunc(e.turns, func(text string) bool {
		spelledOut := strings.Contains(text, `\u`) // a key or a marker may be
		if spelledOut || strings.Contains(text, "reasoning") || strings.Contains(text, "tool_calls") {
			if turn := gjson.Parse(text); turn.Get("reasoning").Str != "" || turn.Get("reasoning_content").Str != "" || turn.Get("tool_calls.0").Exists() {
				return true
			}
		}
		// The content is decoded only if an escape could hide a marker.
		if escaped || spelledOut || strings.Contains(text, `\/`) {
			_, text = firstText(gjson.Get(text, "content"))
		}
		return slices.ContainsFunc(markers, func(marker string) bool { return strings.Contains(text, marker) })
	})
}

// promptReaders are the members by which some server shows a prompt, or lets a template of the client's do so.
var promptReaders = []string{
	"return_token_ids", "return_prompt_token_ids", "return_prompt_text", "prompt_logprobs", "echo", "chat_template",
	"logprob_start_len", "return_hidden_states", "verbose", "response_fields", "debug", "_debug_render_only",
}

func (e *codec) showsPrompt() bool {
	body := e.body.Read(promptReaders...)
	isSet := func(key string) bool { return body.Has(key) && body.Get(key).Type != gjson.False }
	nvext := e.members.Get("nvext")
	return body.Err() != nil || slices.ContainsFunc(promptReaders, isSet) ||
		nvext.Get("extra_fields.0").Exists() || nvext.Get("annotations.0").Exists() ||
		e.members.Get("chat_template_kwargs").Get("chat_template").Exists() || e.members.Get("chat_template_args").Get("chat_template").Exists()
}
