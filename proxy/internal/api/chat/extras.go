package chat

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/backend"
	"thinkwire/stages"
)

// extraKeys are the top-level members under which any dialect asks for an extra.
var extraKeys = []string{
	"stream_options", "return_token_ids", "return_prompt_token_ids", "return_prompt_text", "timings_per_token", "nvext", "logprobs",
	"skip_special_tokens", "spaces_between_special_tokens", "separate_reasoning",
}

func readExtras(body api.Object, r *stages.Request, dialect *backend.Dialect) {
	p := &r.Asked
	// Checking the types here lets isAsked compare the JSON as text.
	options := body.Object("stream_options", "include_usage", "continuous_usage_stats")
	options.Bool("include_usage", false)
	options.Bool("continuous_usage_stats", false)
	body.Object("nvext", "extra_fields", "annotations")
	for _, key := range []string{"return_token_ids", "return_prompt_token_ids", "timings_per_token", "skip_special_tokens"} {
		body.Bool(key, false)
	}
	if !body.Bool("separate_reasoning", true) {
		p.Extras |= stages.Unsplit
	}
	seen := stages.RawText // which no client asks for. Of another extra, the first extension is the one that counts
	for _, extension := range dialect.Extensions {
		if !seen.Has(extension.Extra) && extension.Applies(caseOf(r, p)) && isAsked(body, extension) {
			p.Extras |= extension.Extra
		}
		seen |= extension.Extra
	}
}

func caseOf(r *stages.Request, p *stages.Params) backend.Case {
	return backend.CaseOf(p.Extras.Has(stages.Stream), r.Choices, len(p.Stop) > 0)
}

// isAsked reports whether the client's request has the extension already.
func isAsked(body api.Object, extension backend.Extension) bool {
	path, isList := strings.CutSuffix(extension.Path, ".-1")
	key, rest, nested := strings.Cut(path, ".")
	member := body.Get(key)
	if nested {
		member = member.Get(rest)
	}
	if isList {
		return slices.ContainsFunc(member.Array(), func(element gjson.Result) bool { return element.Raw == extension.Value })
	}
	return member.Raw == extension.Value
}

// writeExtras asks for what the stages want and the backend can give.
func (e *codec) writeExtras(body api.Body, r *stages.Request) api.Body {
	wanted, streams := r.Send.Extras, e.streamsWhole(r)
	if wanted.Has(stages.RunningUsage) || e.encoder != nil {
		wanted |= stages.FinalUsage // vLLM gives the one only with the other, and the other APIs always have it
	}
	if r.Send.Extras = r.Asked.Extras; r.Send.Hiding != stages.Shown {
		wanted &^= stages.Thoughts
	}
	if streams {
		body, e.added = body.Set("stream", "true"), append(e.added, backend.AddedStream)
		r.Send.Extras |= stages.Stream
		wanted |= stages.FinalUsage
	}
	for _, extension := range e.dialect.Extensions {
		if !wanted.Has(extension.Extra) || !extension.Applies(caseOf(r, &r.Send)) || !e.dialect.Takes(extension.Addition()) {
			continue
		}
		if extension.Extra == stages.Unsplit && e.members.Get(extension.Path).Exists() {
			continue // the client has its own plans for the backend's parser
		}
		r.Send.Extras |= extension.Extra
		if !isAsked(e.members, extension) || extension.Extra == stages.Thoughts { // which hiding has taken out
			body, e.added = body.Set(extension.Path, extension.Value), append(e.added, extension.Addition())
		}
	}
	return body
}

// unrequested says what a reply holds only because the proxy asked for it.
type unrequested struct {
	ids, logprobs       bool
	promptIDs           bool // under each choice
	promptText          bool
	usage, runningUsage bool
	timings             bool
	nvext               []string // its members
}

func (e *codec) unrequested(r *stages.Request) unrequested {
	added := func(a backend.Addition) bool { return slices.Contains(e.added, a) }
	usage := added(backend.AddedUsage)
	l := unrequested{
		ids:          added("return_token_ids"),
		logprobs:     added("logprobs"),
		promptIDs:    added("return_prompt_token_ids") || added("return_token_ids") && !e.members.Get("return_prompt_token_ids").Bool(),
		promptText:   added("return_prompt_text") || added("nvext.annotations."+backend.PromptAnnotation),
		usage:        usage && r.Asked.Extras.Has(stages.Stream),
		runningUsage: added(backend.AddedRunningUsage) || usage && !r.Asked.Extras.Has(stages.RunningUsage),
		timings:      added("timings_per_token"),
	}
	for _, a := range e.added {
		if member, found := strings.CutPrefix(string(a), "nvext.extra_fields."); found {
			l.nvext = append(l.nvext, member)
		}
	}
	return l
}
