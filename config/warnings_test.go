package config_test

import (
	"strings"
	"testing"
)

func TestSettingsThatSeemToHideButShow(t *testing.T) {
	const split = "stages:\n  reasoning_split:\n  include_reasoning: "
	for text, want := range map[string]string{
		"":                                       "",
		"stages: {reasoning_split: }":            "",
		split + "true":                           "",
		split + "{default: false}":               "",
		split + "{enforce: false}":               "",
		split + "{default: true, enforce: true}": "",
		enforced:                                 "",

		split + "false":                      "proxy.yaml:4: stages.include_reasoning: `include_reasoning: false` turns off",
		split + "off":                        "`include_reasoning: {default: false}`",
		split + "{enforce: true}":            "proxy.yaml:4: stages.include_reasoning: `enforce: true` alone",
		split + "{<<: {enforce: yes}}":       "To hide it, add `default: false`",
		"stages: {Include-Reasoning: false}": "reasoning is shown",

		"stages: {include_reasoning: {default: false}}":            "add `reasoning_split:`",
		"models: [{match: a, stages: {include_reasoning: false}}]": `(for models that match "a")`,
		split + "false\nmodels: [{match: a}, {match: b}]":          "reasoning is shown",
	} {
		got := mustParse(t, upstream+text).Warnings
		if len(got) != min(len(want), 1) || !strings.Contains(strings.Join(got, ""), want) {
			t.Errorf("%q:\ngot  %q\nwant %s", text, got, want)
		}
	}
}
