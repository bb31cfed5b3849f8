package config_test

import (
	"slices"
	"strings"
	"testing"

	"thinkwire/config"
	"thinkwire/stages"
	"thinkwire/stages/all"
)

func TestAStageOnStandbyRunsOnlyWhenARequestCallsForIt(t *testing.T) {
	for _, test := range []struct{ name, settings, want string }{
		{"no stages named", "", "reasoning_split tool_calls thinking_budget? history token_count usage_injection include_reasoning"},
		{"others named", "stages: {reasoning_split: }", "reasoning_split thinking_budget?"},
		{"named", "stages: {reasoning_split: , thinking_budget: }", "reasoning_split thinking_budget"},
		{"turned off", "stages: {reasoning_split: , thinking_budget: false}", "reasoning_split"},
		{"turned off for the model", "stages: {reasoning_split: }\nmodels: [{match: m, stages: {thinking_budget: false}}]", "reasoning_split"},
		{"named for the model", "stages: {reasoning_split: }\nmodels: [{match: m, stages: {thinking_budget: }}]", "reasoning_split thinking_budget"},
		{"without what it needs", "stages: {token_count: }", "token_count"},
	} {
		c := mustParse(t, "upstream: {url: http://h}\n"+test.settings)
		var got []string
		for _, step := range c.PipelineFor([]string{"m"}, "thinking_budget") {
			if got = append(got, step.Name); step.Standby {
				got[len(got)-1] += "?"
			}
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
		if slices.ContainsFunc(c.PipelineFor([]string{"m"}), func(s stages.Step) bool { return s.Standby }) {
			t.Errorf("%s: a stage on standby runs uncalled", test.name)
		}
	}
}

type initCounter struct {
	stages.Stage
	inits *int
}

func (s *initCounter) Init(stages.Pipeline) error { *s.inits++; return nil }

func TestASharedStageIsInitialisedOnce(t *testing.T) {
	inits := 0
	own := stages.Spec{Name: "own", New: func() stages.Stage { return &initCounter{inits: &inits} }}
	const settings = "stages: {reasoning_split: , own: }\nmodels: [{match: a}, {match: b, stages: {reasoning_split: {format: think}}}]"
	if _, err := config.Parse("", []byte(settings), config.Flags{Upstream: "http://h"}, append(all.Specs(), own)); err != nil || inits != 1 {
		t.Errorf("Init ran %d times; error: %v", inits, err)
	}
}
