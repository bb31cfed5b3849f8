package proxy

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/VictoriaMetrics/metrics"

	"thinkwire/config"
	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/upstream"
	"thinkwire/stages"
	"thinkwire/stages/format"
)

// A Report says what a backend's clients will get. Making one generates a few tokens
// at most, on servers that cannot be asked in any other way.
type Report struct {
	Dialect, Version string
	Models           []ModelReport
}

// A ModelReport is for a plain request to one model, in words for the operator.
type ModelReport struct {
	Name               string
	Format, FormatFrom string
	Markers            string // of the format; empty if it has none
	Start, StartFrom   string
	Streamed, Whole    string   // how counts are made, and whether they are exact
	Hidden             string   // whether the answer of a reply that hides flows or is held, and what spares the wait
	Calls              string   // the format of tool calls, and who parses them
	Problems           []string // empty if the model is split and counted exactly
}

// Probe asks the backend about the named models, or about all that it lists.
func Probe(ctx context.Context, cfg *config.Config, models []string, log *slog.Logger) (Report, error) {
	client := upstream.New(cfg.Upstream)
	defer client.Close()
	server := backend.NewServer(client, cfg.Upstream, log, new(metrics.Counter))
	defer server.Close()

	id, err := server.Identity()
	if err != nil {
		return Report{}, fmt.Errorf("%s: %w", cfg.Upstream.URL, err)
	}
	var served []string
	for _, card := range id.Models {
		served = append(served, card.ID)
	}
	if i := slices.IndexFunc(models, id.Omits); i >= 0 {
		return Report{}, fmt.Errorf("model %q is not served; the backend lists %q", models[i], served)
	}
	if len(models) == 0 {
		models = served
	}
	if len(models) == 0 {
		return Report{}, errors.New("the backend lists no models; check the URL, set THINKWIRE_UPSTREAM_API_KEY if it needs a key, or name one with --model")
	}
	report := Report{Dialect: id.Dialect.Name, Version: id.Version}
	for _, model := range models {
		if err := ctx.Err(); err != nil {
			return Report{}, err
		}
		report.Models = append(report.Models, probeModel(cfg, server, model))
	}
	return report, nil
}

func probeModel(cfg *config.Config, server *backend.Server, name string) ModelReport {
	m := ModelReport{Name: name, Format: "none", FormatFrom: format.FromConfig, Start: "outside", StartFrom: stages.StartFromConfig}
	session := server.Begin().Patiently()
	pipeline := cfg.PipelineFor(session.Bind(name, backend.Prompt{}))
	r := &stages.Request{Choices: 1, Backend: session, Trace: new(stages.Trace)}
	r.Send = r.Asked
	if err := pipeline.Prepare(r); err != nil {
		m.Problems = append(m.Problems, "requests are refused: "+err.Error())
	}
	m.Calls = predictCalls(pipeline, server.Begin().Patiently(), name)
	var belief stages.Belief
	if r.Format != nil {
		belief = r.Belief()
		m.Format, m.FormatFrom, m.StartFrom = r.Format.Name, belief.FormatFrom, belief.Start.From
	}
	if belief.Start.Inside {
		m.Start = "inside"
	}
	streamed := r.Send.Extras & offered(session.Dialect(), stages.Stream)
	whole := r.Send.Extras & offered(session.Dialect(), 0)
	if always := cfg.Upstream.AlwaysStream; always == nil && !session.Dialect().IsGateway() || always != nil && *always {
		whole = streamed
	}
	var streamedExact, wholeExact bool
	m.Streamed, streamedExact = predictCounts(r, streamed)
	m.Whole, wholeExact = predictCounts(r, whole)

	if !r.Format.Splits() {
		m.Hidden = "only what the backend has split is hidden"
		m.Problems = append(m.Problems, "nothing is split; enable reasoning_split with a format that has markers")
		return m
	}
	m.Markers = describeMarkers(r.Format, m.FormatFrom)
	m.predictProof(belief, streamed.Has(stages.IDs) || session.RendersSwitches())
	switch {
	case !streamedExact:
		m.Problems = append(m.Problems, "counts may be estimates; docs/backends.md says what each server needs")
	case !wholeExact:
		m.Problems = append(m.Problems, "counts of whole replies may be estimates; leave upstream.always_stream out")
	}
	return m
}

// predictProof says what follows for replies that have no marker to show how they are to be read.
func (m *ModelReport) predictProof(b stages.Belief, verifiable bool) {
	var unproven []string
	if b.FormatEvidence == stages.Guessed {
		unproven = append(unproven, "reasoning_split.format")
		m.Problems = append(m.Problems, "neither the template nor the vocabulary confirms a format, so reasoning may go unseen; "+
			"set reasoning_split.format, to none if the model does not reason")
	}
	if b.Start.Guessed() || b.Start.Evidence == stages.LookedUp && !verifiable {
		unproven = append(unproven, "reasoning_split.start")
		m.Problems = append(m.Problems, "the backend does not show its prompts, so the start state is a guess; "+
			"set upstream.api_key if it wants a key, or else reasoning_split.start")
	}
	m.Hidden = "the answer flows as it is generated"
	if len(unproven) == 0 {
		return
	}
	const caveat = "; a reply without markers or a reasoning field is estimated"
	m.Streamed, m.Whole = m.Streamed+caveat, m.Whole+caveat
	if b.Start.Evidence != stages.Declared {
		m.Hidden = "text is held until a closer, a reasoning field or the reply's end; to spare the wait, set " + strings.Join(unproven, " and ")
	}
}

// describeMarkers spares the operator of another model a puzzle over a format
// that is called qwen3.
func describeMarkers(f *format.Format, from string) string {
	markers := fmt.Sprintf("%q ... %q", f.Open[0], f.Close[0])
	if from == format.FromTemplate || from == format.FromTokenizer {
		return markers + " (the format is named after one family that has them, maybe not this model's)"
	}
	return markers
}

// offered returns the extras that a dialect can give in a reply with those.
func offered(d *backend.Dialect, extras stages.Extras) (offered stages.Extras) {
	for _, extension := range d.Extensions {
		if extension.Applies(backend.CaseOf(extras.Has(stages.Stream), 1, false)) {
			offered |= extension.Extra
		}
	}
	return offered
}

// predictCounts says how a reply with those extras will be counted.
func predictCounts(r *stages.Request, extras stages.Extras) (how string, exact bool) {
	if r.Trace.Source == "" {
		return "none, as token_count is not enabled", false
	}
	if !slices.Contains([]string{"auto", "ids", "usage"}, r.Trace.Source) {
		return "as token_count.source gives them, which is not sure to be exact", false
	}
	if r.Trace.FormatFrom == stages.FormatFromPlainTemplate {
		return "exactly 0, as the model does not reason", true
	}
	var closer []int32
	if r.Format.Splits() {
		closer, _ = r.Backend.Vocabulary(r.Format.Close[0])
	}
	_, detokenizes := r.Backend.Detokenize(closer)
	switch {
	case extras.Has(stages.IDs) && (len(closer) == 1 || len(closer) > 1 && detokenizes):
		return "exact, from token ids", true
	case extras.Has(stages.RunningUsage) && len(closer) > 0:
		return "exact, from running totals", true
	case extras&(stages.IDs|stages.RunningUsage) != 0:
		return "estimated where a marker shares a chunk with other tokens", false
	case len(closer) > 0:
		return "estimated unless the text, tokenized again, adds up", false
	}
	return "estimated, unless the backend counts or token_count.tokenizer adds up", false
}
