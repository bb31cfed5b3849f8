package backend_test

import (
	"net/http"
	"testing"
	"time"

	"thinkwire/proxy/internal/backend"
	"thinkwire/stages"
	"thinkwire/stages/format"
)

var (
	thinkModel = template{opener: "<think>", closer: "</think>"}
	seedModel  = template{ending: "<seed:think>", opener: "<seed:think>", closer: "</seed:think>"}
)

func TestVerify(t *testing.T) {
	const guessed, lookedUp, confirmed, declared = stages.Guessed, stages.LookedUp, stages.Confirmed, stages.Declared
	type verdict struct {
		opener        string
		inside        bool
		format, start stages.Evidence
	}
	var (
		ids     = func(prompt string) stages.Sighting { return stages.Sighting{PromptTail: encode(prompt)} }
		answers = func(path string, reply http.HandlerFunc) func(*engine) {
			return func(e *engine) { e.Handlers = handlers{path: reply} }
		}
		refuses = answers("/tokenize", status(http.StatusUnauthorized))
		swapsTo = func(m template) func(*engine) { return func(e *engine) { e.Template = m.render } }
		opens   = swapsTo(template{"<think>", "<think>", "</think>"})
		seeds   = swapsTo(seedModel)
		reseeds = swapsTo(template{opener: "<seed:think>", closer: "</seed:think>"})

		proven, unproven = verdict{"<think>", false, confirmed, confirmed}, verdict{"<think>", false, lookedUp, lookedUp}
	)
	for name, tc := range map[string]struct {
		dialect, version string
		prompt           backend.Prompt
		believed         func(*stages.Belief)
		change           func(*engine) // between the look-up and the reply
		seen             stages.Sighting
		want             verdict
	}{
		"ids that end as rendered need no look-up": {change: refuses, seen: ids("Hi<bot>"), want: proven},
		"nor does text that ends so":               {change: refuses, seen: stages.Sighting{PromptText: "Hi<bot>"}, want: proven},
		"ids that end otherwise do":                {change: refuses, seen: ids("Hi<user>"), want: unproven},
		"as does text that ends otherwise":         {change: refuses, seen: stages.Sighting{PromptText: "Hi"}, want: unproven},
		"a fresh look-up agrees":                   {want: proven},
		"a fresh look-up agrees, as text":          {dialect: "llamacpp", want: proven},
		"the look-up is refused":                   {change: refuses, want: unproven},
		"the look-up is slow":                      {change: answers("/tokenize", stall), want: unproven},

		"another model, and no prompt to tell which wrote": {change: opens, want: verdict{"<think>", true, lookedUp, lookedUp}},
		"the same, as text": {dialect: "llamacpp", change: opens, want: verdict{"<think>", true, lookedUp, lookedUp}},
		"another model, whose prompt the reply has": {
			change: seeds, seen: ids("Hi<bot><seed:think>"), want: verdict{"<seed:think>", true, confirmed, confirmed},
		},
		"another model, whose prompt's text the reply has": {
			change: seeds, seen: stages.Sighting{PromptText: "<bot><seed:think>"}, want: verdict{"<seed:think>", true, confirmed, confirmed},
		},
		"other markers after the same prompt": {
			change: reseeds, seen: stages.Sighting{PromptText: "<bot>", Bracketed: true}, want: verdict{"<seed:think>", false, confirmed, confirmed},
		},
		"a declared format outlasts its model": {
			believed: func(b *stages.Belief) { b.FormatEvidence = declared }, change: seeds, want: verdict{"<think>", false, declared, lookedUp},
		},
		"so does a declared start": {
			believed: func(b *stages.Belief) { b.Start.Evidence = declared }, change: opens, want: verdict{"<think>", false, lookedUp, declared},
		},
		"a guessed format stays a guess": {
			believed: func(b *stages.Belief) { b.FormatEvidence = guessed }, want: verdict{"<think>", false, guessed, confirmed},
		},

		"a start from the reply's ids": {
			believed: func(b *stages.Belief) { b.Start.From = stages.StartFromPromptIDs }, prompt: backend.Prompt{Unfamiliar: true}, want: proven,
		},
		"a continued message has no ending to compare": {prompt: backend.Prompt{Continues: true}, change: refuses, seen: ids("<bot>Well"), want: unproven},

		"an unfamiliar member may be a switch": {prompt: backend.Prompt{Unfamiliar: true}, want: verdict{"<think>", false, confirmed, lookedUp}},
		"unless the prompt shows otherwise":    {prompt: backend.Prompt{Unfamiliar: true}, seen: ids("Hi<bot>"), want: proven},
		"an effort that /tokenize ignores":     {version: "0.34.0", prompt: backend.Prompt{Effort: "high"}, want: verdict{"<think>", false, confirmed, guessed}},
		"an effort that it renders":            {prompt: backend.Prompt{Effort: "high"}, want: proven},
	} {
		t.Run(name, func(t *testing.T) {
			e := &engine{Dialect: tc.dialect, Version: tc.version, Template: thinkModel.render}
			s := bind(connect(t, e), tc.prompt)
			s.Format()
			s.EndsAsRendered(ids("fills the cache"))
			b := stages.Belief{Format: think, FormatFrom: format.FromTemplate, FormatEvidence: lookedUp, Start: s.Start(think, nil)}
			s.LearnedFromOneModel()
			if tc.believed != nil {
				tc.believed(&b)
			}
			if tc.change != nil {
				e.Set(func() { tc.change(e) })
			}
			s.SetLookupBudget(time.Second)
			b = s.Verify(b, tc.seen)
			if got := (verdict{b.Format.Open[0], b.Start.Inside, b.FormatEvidence, b.Start.Evidence}); got != tc.want {
				t.Errorf("got %+v, want %+v", got, tc.want)
			}
		})
	}
}

func TestOneModelsPromptIsNotReadByAnothersMarkers(t *testing.T) {
	for _, seen := range []stages.Sighting{{}, {PromptTail: encode("Hi<bot><seed:think>")}} {
		e := &engine{Template: thinkModel.render}
		s := bind(connect(t, e), backend.Prompt{})
		found, from := s.Format()
		e.Set(func() { e.Template = seedModel.render })
		b := s.Verify(stages.Belief{Format: found, FormatFrom: from, FormatEvidence: stages.LookedUp, Start: s.Start(found, nil)}, seen)
		if b.Format.Open[0] != "<seed:think>" || !b.Start.Inside || b.Evidence().Proves() != (seen.PromptTail != nil) {
			t.Errorf("got %+v", b)
		}
	}
}

func TestAServerThatRendersNothingConfirmsNothing(t *testing.T) {
	for _, e := range []*engine{{Dialect: "openai"}, {Handlers: handlers{"/tokenize": status(http.StatusNotFound)}}} {
		b := stages.Belief{Format: think, FormatEvidence: stages.LookedUp}
		if got := bind(connect(t, e), backend.Prompt{}).Verify(b, stages.Sighting{PromptText: "<bot>"}); got != b {
			t.Errorf("%q: got %+v", e.Dialect, got)
		}
	}
}

func TestWhichLookUpsRenderSwitches(t *testing.T) {
	for dialect, want := range map[string]bool{"vllm": true, "llamacpp": true, "dynamo": false, "router": false} {
		if got := bind(connect(t, &engine{Dialect: dialect}), backend.Prompt{}).RendersSwitches(); got != want {
			t.Errorf("%s: got %v", dialect, got)
		}
	}
}

func TestEndsWithShared(t *testing.T) {
	for _, tc := range []struct {
		tail, a, b string
		want       bool
	}{
		{"q<end>", "a<end>", "b<end>", true},
		{"nd>", "a<end>", "b<end>", true},
		{"q<and>", "a<end>", "b<end>", false},
		{"a", "a", "b", false}, // a template that adds nothing shows nothing
	} {
		if got := backend.EndsWithShared(tc.tail, tc.a, tc.b); got != tc.want {
			t.Errorf("%+v: got %v", tc, got)
		}
	}
}
