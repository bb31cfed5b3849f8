package chat

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/backend"
	"thinkwire/stages"
)

// streamsWhole reports whether to ask for a whole reply as a stream. Only a stream can
// be stopped, or counted after its client has left.
func (e *codec) streamsWhole(r *stages.Request) bool {
	switch wanted := r.Send.Extras; {
	case e.options.Observe:
		return false
	case !wanted.Has(stages.Stream) && (!e.options.CountsAbandoned || !wanted.Has(stages.FinalUsage) || e.dialect.IsGateway()):
		return false // of a gateway, nothing says that its stream has all that a whole reply has
	case r.Asked.Extras.Has(stages.Stream), !r.Backend.Has(stages.Streams):
		return false
	case r.Expects(stages.Pause):
		return true
	case !r.Expects(stages.Halt) && slices.ContainsFunc(e.members.Keys(), e.needsWhole):
		return false
	}
	return e.options.AlwaysStream || !e.parsesStreamApart(r) && !e.losesTokens(r)
}

// Members that a server refuses in a stream, or answers only in a whole reply. So does
// any that begins with return_, unless it is known to be served in a stream too.
var (
	wholeOnly = []string{
		"prompt_logprobs", "use_beam_search", "best_of", "echo", "kv_transfer_params", "ec_transfer_params", "routed_experts_prompt_start",
		"modalities", "audio", "verbose", "response_fields", "stream_options",
	}
	streamable = []string{"return_tokens_as_token_ids", "return_prompt_text"}
)

func (e *codec) needsWhole(member string) bool {
	switch {
	case member == "return_token_ids" && e.dialect.Offers(stages.IDs, stages.Stream):
		return false
	case member == "logprobs" && e.dialect.StreamsFewerLogprobs:
	case !slices.Contains(wholeOnly, member) && (!strings.HasPrefix(member, "return_") || slices.Contains(streamable, member)):
		return false
	}
	value := e.body.Get(gjson.Escape(member)).Type
	return value != gjson.Null && value != gjson.False
}

// parsesStreamApart reports whether the reply goes through a parser that servers have
// written twice, and whose form for streams has faults of its own.
func (e *codec) parsesStreamApart(r *stages.Request) bool {
	if r.Send.Extras&(stages.RawText|stages.Unsplit) != 0 {
		return false
	}
	parsesCalls := len(r.Tools) > 0 && !r.Send.ToolChoice.None && !e.dialect.LacksToolParser && !r.Expects(stages.Halt)
	return parsesCalls || (e.dialect.ParsesStreamsApart || textTrails(r)) && r.Backend.HasParser()
}

// textTrails reports whether a stop string would hold a stream's text back. A parser then writes markers
// where their ids come, and hiding withholds the tokens that it cannot place.
func textTrails(r *stages.Request) bool {
	return r.Backend.Has(stages.TextLags) && slices.ContainsFunc(r.Send.Stop, func(stop string) bool { return len(stop) > 1 })
}

func (e *codec) losesTokens(r *stages.Request) bool {
	wantsTokens := e.members.Get("logprobs").Bool() || e.members.Get("return_token_ids").Bool()
	return wantsTokens && r.Send.Hiding.Hides() && textTrails(r)
}

// addBlanks gives a folded reply the empty members that the server has only in a whole one, as clients may index them.
func (f *folder) addBlanks() {
	for _, blank := range f.blanks {
		if f.policy.PassesUnread() || !isTextKey(blank.Key) {
			f.addBlank(blank)
		}
	}
}

func (f *folder) addBlank(blank backend.Blank) {
	fill := func(object *merged) {
		if member := object.member(blank.Key); member.isNull() {
			member.set([]byte(blank.Value))
		}
	}
	if blank.In == backend.InReply {
		fill(&f.root)
	}
	for _, c := range f.choices {
		if c != nil && blank.In == backend.InChoice {
			fill(&c.choice)
		} else if c != nil && blank.In == backend.InMessage {
			fill(&c.message)
		}
	}
}
