package redact

import (
	"testing"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

// features is a backend of which nothing else is known.
type features struct {
	stages.Backend
	has stages.Feature
}

func (f features) Has(feature stages.Feature) bool { return f.has&feature != 0 }

func TestWithholdsError(t *testing.T) {
	var (
		streamed    = func(r *stages.Request) { r.Send.Extras = stages.Stream }
		gateway     = func(r *stages.Request) { streamed(r); r.Backend = features{has: stages.Withholds} }
		constrained = func(r *stages.Request) { r.Send.Constraint.Kind = stages.JSONObject }
		custom      = func(r *stages.Request) { r.Format = format.Lookup("think").WithMarkers("<a>", "<b>") }
	)
	for _, tc := range []struct {
		status  int
		message string
		edit    func(*stages.Request)
		quotes  bool
	}{
		{400, "top_p is too high", nil, false},
		{400, "top_p is too high", constrained, true},
		{400, "top_p is {too} high", nil, false},
		{400, "{top_p}", nil, false},
		{400, "top_pp is too high", nil, true},
		{400, "the model has n secrets", nil, true},
		{400, "top_p: a[/THINK]", nil, true},
		{400, "top_p: a<b>", custom, true},
		{400, "no", streamed, false},
		{400, "no", gateway, true},
		{404, "no", nil, false},
		{429, "too many output tokens this minute", nil, false},
	} {
		r := &stages.Request{Send: stages.Params{Hiding: stages.Hidden}}
		if r.Backend = (features{}); tc.edit != nil {
			tc.edit(r)
		}
		if got := WithholdsError(r, []string{"model", "n", "top_p"}, tc.status, []byte(tc.message)); got != tc.quotes {
			t.Errorf("%d %s: got %v", tc.status, tc.message, got)
		}
	}
	if IsTooLong([]byte("cannot parse: the context window")) {
		t.Error("a quotation passed for an error about the context")
	}
}
