package all

import (
	"strings"
	"testing"

	"thinkwire/stages"
)

func spec(name string, needs ...string) stages.Spec {
	return stages.Spec{Name: name, Needs: needs, New: func() stages.Stage { return nil }}
}

func TestWithPlacesAStage(t *testing.T) {
	for name, tc := range map[string]struct {
		extras []Extra
		want   string // a part of the order
	}{
		"before the hiding by default": {[]Extra{{Spec: spec("a")}}, " a include_reasoning "},
		"before the count":             {[]Extra{{spec("a", "reasoning_split"), "token_count"}}, " a token_count "},
		"in the order given":           {[]Extra{{Spec: spec("a")}, {Spec: spec("b", "a")}}, " a b include_reasoning "},
		"before another extra":         {[]Extra{{Spec: spec("a")}, {spec("b"), "a"}}, " b a include_reasoning "},
	} {
		t.Run(name, func(t *testing.T) {
			specs, err := With(tc.extras...)
			order := " "
			for _, spec := range specs {
				order += spec.Name + " "
			}
			if err != nil || !strings.Contains(order, tc.want) || len(specs) != len(Specs())+len(tc.extras) {
				t.Errorf("got %q, %v", order, err)
			}
		})
	}
}

func TestWithRefuses(t *testing.T) {
	for want, extras := range map[string][]Extra{
		`"history": another stage has that name`:           {{Spec: spec("history")}},
		`"a": another stage has that name`:                 {{Spec: spec("a")}, {Spec: spec("a")}},
		`"My-Stage": a name is`:                            {{Spec: spec("My-Stage")}},
		`"": a name is`:                                    {{}},
		"no New function":                                  {{Spec: stages.Spec{Name: "a"}}},
		`no stage "count" to go before; the stages are re`: {{spec("a"), "count"}},
		`needs "token_count", which is not among`:          {{spec("a", "token_count"), "token_count"}},
	} {
		if _, err := With(extras...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
