package chat

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/codec"
	"thinkwire/stages"
)

// extraKeys are the top-level members under which any dialect asks for an extra.
var extraKeys = []string{
	"stream_options", "return_token_ids", "return_prompt_token_ids", "timings_per_token", "nvext",
	"skip_special_tokens", "spaces_between_special_tokens", "separate_reasoning",
}

func readExtras(body codec.Object, p *stages.Params, dialect *backend.Dialect) {
	// Checking the types here lets isAsked compare the JSON as text.
	options := body.Object("stream_options", "include_usage", "continuous_usage_stats")
	options.Bool("include_usage", false)
	options.Bool("continuous_usage_stats", false)
	body.Object("nvext", "extra_fields")
	for _, key := range []string{"return_token_ids", "return_prompt_token_ids", "timings_per_token", "skip_special_tokens"} {
		body.Bool(key, false)
	}
	if !body.Bool("separate_reasoning", true) {
		p.Extras |= stages.Unsplit
	}
	var seen stages.Extras // the first ask for an extra is the one that counts
	for _, ask := range dialect.Asks {
		key, rest, _ := strings.Cut(ask.Path, ".")
		if !seen.Has(ask.Extra) && ask.Applies(p.Extras) && isAsked(body.Get(key), rest, ask.Value) {
			p.Extras |= ask.Extra
		}
		seen |= ask.Extra
	}
}

// isAsked reports whether value is at path within member.
func isAsked(member gjson.Result, path, value string) bool {
	path, isList := strings.CutSuffix(path, ".-1")
	if path != "" {
		member = member.Get(path)
	}
	if isList {
		return slices.ContainsFunc(member.Array(), func(element gjson.Result) bool { return element.Raw == value })
	}
	return member.Raw == value
}

func (e *exchange) writeExtras(body codec.Body, r *stages.Request) codec.Body {
	wanted, sent := r.Send.Extras, r.Asked.Extras|r.Send.Extras&stages.Stream
	if wanted.Has(stages.RunningUsage) {
		wanted |= stages.FinalUsage // vLLM gives the one only with the other
	}
	if sent.Has(stages.Stream) && !r.Asked.Extras.Has(stages.Stream) {
		body = body.Set("stream", "true")
		wanted |= stages.FinalUsage
	}
	e.added = nil
	for _, ask := range e.dialect.Asks {
		if !wanted.Has(ask.Extra) || !ask.Applies(sent) {
			continue
		}
		key, rest, _ := strings.Cut(ask.Path, ".")
		member := gjson.Get(bytebuf.View(e.body), key)
		if ask.Extra == stages.Unsplit && member.Exists() {
			continue // the client has its own plans for the backend's parser
		}
		sent |= ask.Extra
		if !isAsked(member, rest, ask.Value) {
			body, e.added = body.Set(ask.Path, ask.Value), append(e.added, ask.Path)
		}
	}
	r.Send.Extras = sent
	return body
}

// leftovers says what a reply holds only because the proxy asked for it.
type leftovers struct {
	ids, nvextIDs       bool
	promptIDs           bool // under each choice; at the top level they come with ids
	usage, runningUsage bool
	timings             bool
}

func (e *exchange) leftovers(r *stages.Request) leftovers {
	added := func(path string) bool { return slices.Contains(e.added, path) }
	usage := added("stream_options.include_usage")
	return leftovers{
		ids:          added("return_token_ids"),
		promptIDs:    added("return_prompt_token_ids"),
		nvextIDs:     added("nvext.extra_fields.-1"),
		usage:        usage && r.Asked.Extras.Has(stages.Stream),
		runningUsage: added("stream_options.continuous_usage_stats") || usage && !r.Asked.Extras.Has(stages.RunningUsage),
		timings:      added("timings_per_token"),
	}
}
