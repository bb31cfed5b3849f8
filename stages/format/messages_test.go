package format

import "testing"

func TestRoutes(t *testing.T) {
	const call = " to=functions.f<|channel|>analysis <|constrain|>xml<|message|>"
	for _, tc := range []struct {
		format, header string
		want           Body
	}{
		{"muse", "<|start|>assistant<|message|>", Reasoning},
		{"muse", " to=developer<|message|>", Reasoning},
		{"muse", "to=self<|message|>", Reasoning},
		{"muse", "to=user<|message|>", Answer},
		{"muse", " to=commentary<|message|>", Answer},
		{"muse", " to=f<|message|>", Verbatim},
		{"muse_glimmer", "<|start|>assistant<|message|>", Answer},
		{"gpt_oss", call, Call},
		{"beam", call, Verbatim},
		{"beam", "<|channel|>analysis<|message|>", Reasoning},
	} {
		if got, _, _ := Lookup(tc.format).Messages.Route(tc.header); got != tc.want {
			t.Errorf("%s, %q: got %d, want %d", tc.format, tc.header, got, tc.want)
		}
	}
}
