package config_test

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"thinkwire/config"
)

const enforcing = "{include_reasoning: {default: false, enforce: true}}"

func TestErrorsAboutKeysNameTheCauseAndNoSecret(t *testing.T) {
	t.Setenv("EMPTY", " \n")
	for text, want := range map[string]string{
		"keys: [{name: a, key: ''}]":                           "keys[0].key: is empty",
		"keys: [{name: a, key: '${EMPTY}'}]":                   "keys[0].key: is empty",
		"keys:\n- name: a\n  key: #s3cret":                     "keys[0].key: is empty",
		"keys: [{name: a, key: Bearer s3cret}]":                "without Bearer",
		"keys: [{name: a, key:s3cret}]":                        "keys[0]: has an unknown key",
		"keys: [{s3cret: a, s3cret: b}]":                       "keys[0]: repeats the key of line 2",
		"keys: [s3cret]":                                       "keys[0]: needs keys and values",
		"keys: {a: s3cret}":                                    "keys: needs a list",
		"keys: [{name: a, key: [s3cret]}]":                     "keys[0].key: needs a single value",
		"keys: [{name: a, key: $s3cret}]":                      "must be written ${NAME}",
		"keys: [{name: a, key: '${A:-s3cret}'}]":               "must be written ${NAME}",
		"keys: [{name: a, key: *s3cret}]":                      "needs quotes",
		"keys: [{name: a, key: ${KEY}}]":                       "needs quotes",
		"keys: [{key: s3cret}]":                                "keys[0]: needs a name",
		"keys: [{name: a}]":                                    "exactly one of key, sha256 and header",
		"keys: [{name: a, key: s3cret, sha256: s3cret}]":       "exactly one of key, sha256 and header",
		"keys: [{name: a, sha256: s3cret}]":                    "64 hex digits",
		"keys: [{name: a, header: {X-Team: s3cret}}]":          "header and from go together",
		"keys: [{name: a, key: s3cret, from: [10.0.0.1]}]":     "header and from go together",
		"keys: [{name: a, header: {}, from: [10.0.0.1]}]":      "needs a header's name",
		"keys: [{name: a, header: {A: ''}, from: ['::1']}]":    "needs a header's name",
		"keys: [{name: a, header: {A: b}, from: [s3cret]}]":    "needs addresses or networks",
		"require_key: true":                                    "there are no keys",
		"keys: [{name: a, key: k, stages: " + enforcing + "}]": "by leaving the key out",

		fmt.Sprintf("keys: [{name: a, sha256: %x}]", sha256.Sum256(nil)):                   "the hash of an empty key",
		"keys: [{name: a, key: k, stages: {history: {restore_for: 1s}}}]":                  "cannot be set under keys",
		"observe: true\nstages: {include_reasoning: {default: false}}":                     "observe: gives clients all",
		"observe: true\nkeys: [{name: a, key: k, stages: " + enforcing + "}]":              "by force for keys[0]",
		"observe: true\nmodels: [{match: m, stages: {include_reasoning: {default: off}}}]": "observe: gives clients all",

		"stages: {reasoning_split: , include_reasoning: {default: false, enforce: true}}\n" +
			"keys: [{name: a, key: k, stages: {include_reasoning: false}}]": "cannot be turned off",
		"stages: {reasoning_split: , include_reasoning: {default: false, enforce: true}}\n" +
			"models: [{match: open, stages: {include_reasoning: {default: true}}}]\n" +
			"keys: [{name: a, key: k, stages: {include_reasoning: {default: false}}}]": `enforces hiding on models that match "open"`,
	} {
		if _, err := parse(upstream + text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func match(c *config.Config, secret string) *config.Team {
	return c.Keys.Match([][]byte{[]byte(secret)}, func(string) [][]byte { return nil }, netip.Addr{})
}

func TestATeamsStagesAreLaidOverTheModels(t *testing.T) {
	c := mustParse(t, upstream+`
require_key: true
models: [{match: m, stages: {answer_stop: , include_reasoning: {default: false}}}]
keys:
- {name: a, key: " one\n", stages: {thinking_budget: , history: false, include_reasoning: {enforce: true}}}
- {name: b, sha256: "`+strings.ToUpper(fmt.Sprintf("%x", sha256.Sum256([]byte("two"))))+`  -"}
- {name: c, key: one}
- {name: a, key: rotated}`)
	a := match(c, "one")
	const want = "reasoning_split tool_calls answer_stop thinking_budget token_count usage_injection include_reasoning"
	if got := a.Config.PipelineFor([]string{"m"}); a.Name != "a" || strings.Join(got.Names(), " ") != want || !got.Guards() || a.Config.Pipeline.Guards() {
		t.Errorf("%s has %v", a.Name, got.Names())
	}
	if match(c, "rotated").Config != a.Config {
		t.Error("a team's second key has other stages")
	}
	if b := match(c, "two"); b.Config != c || c.Guards() || match(c, "three") != nil {
		t.Errorf("%s has stages of its own", b.Name)
	}
	if warnings := strings.Join(c.Warnings, "\n"); !strings.Contains(warnings, "keys[2]: has the same key as keys[0]") {
		t.Errorf("the warnings are %s", warnings)
	}
}

func manyKeys(n int) string {
	var text strings.Builder
	text.WriteString(upstream + "keys:\n")
	for i := range n {
		fmt.Fprintf(&text, "- {name: t%d, key: k%[1]d, stages: {thinking_budget: {max_tokens: %d}}}\n", i, 100+i%3)
	}
	return text.String()
}

func TestTeamsThatAreWrittenAlikeShareTheirStages(t *testing.T) {
	if c := mustParse(t, manyKeys(100)); len(c.Variants()) != 4 || match(c, "k99").Name != "t99" {
		t.Errorf("there are %d variants", len(c.Variants()))
	}
}

func BenchmarkMatch(b *testing.B) {
	for _, n := range []int{10, 10_000} {
		c, _ := parse(manyKeys(n))
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				match(c, "k9")
			}
		})
	}
}
