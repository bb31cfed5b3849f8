package answerstop

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

type fakeBackend struct{ stages.Backend }

func (fakeBackend) Has(stages.Feature) bool { return false }

func request(formatName string, stops ...string) *stages.Request {
	asked := stages.Params{Stop: stops}
	return &stages.Request{Asked: asked, Send: asked, Steerable: true, Format: format.Lookup(formatName), Backend: fakeBackend{}}
}

func TestWhichStopsAreLeftToTheBackend(t *testing.T) {
	stored := request("qwen3", "END")
	stored.Steerable = false
	for name, tc := range map[string]struct {
		request *stages.Request
		left    []string
	}{
		"no stops":            {request("qwen3"), nil},
		"text":                {request("qwen3", "END"), nil},
		"markers":             {request("qwen3", "END", "</think>\n", "<tool_call>"), []string{"</think>\n", "<tool_call>"}},
		"a message's start":   {request("gpt_oss", "END", "<|start|>"), []string{"<|start|>"}},
		"the empty string":    {request("qwen3", ""), []string{""}},
		"no reasoning format": {request("none", "END"), []string{"END"}},
		"a stored reply":      {stored, []string{"END"}},
	} {
		s, r := Spec.New(), tc.request
		if err := s.Prepare(r); err != nil || !slices.Equal(r.Send.Stop, tc.left) {
			t.Errorf("%s: got %q and %v, want %q", name, r.Send.Stop, err, tc.left)
		}
		taken := len(tc.left) < len(r.Asked.Stop)
		if halts, filters := r.Expects(stages.Halt), s.Filter(r) != nil; halts != taken || filters != taken {
			t.Errorf("%s: expects a halt: %v, filters: %v, want %v", name, halts, filters, taken)
		}
	}
}

func TestStopsOfMoreThan16KiBAreRefused(t *testing.T) {
	half := strings.Repeat("x", 8<<10)
	for last, want := range map[string]bool{half: false, half + "y": true} {
		err := Spec.New().Prepare(request("qwen3", half, last))
		if _, refused := errors.AsType[*stages.Refusal](err); refused != want {
			t.Errorf("%d bytes: got %v", len(half+last), err)
		}
	}
}

func TestAStopMatchesOnlyInTheAnswer(t *testing.T) {
	s, r := Spec.New(), request("qwen3", "END")
	if err := s.Prepare(r); err != nil {
		t.Fatal(err)
	}
	for kind, want := range map[stages.Kind]stages.Finish{stages.Reasoning: stages.Open, stages.Call: stages.Open, stages.Answer: stages.Halt} {
		chunk := stages.Chunk{Spans: []stages.Span{{Kind: kind, Text: []byte("the END")}}}
		if s.Filter(r)(&chunk); chunk.Finish != want {
			t.Errorf("kind %d: finishes with %d, want %d", kind, chunk.Finish, want)
		}
	}
}
