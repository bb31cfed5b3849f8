package config_test

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"go.yaml.in/yaml/v4"

	"thinkwire/config"
	"thinkwire/stages"
	"thinkwire/stages/all"
)

func parse(text string) (*config.Config, error) {
	return config.Parse("proxy.yaml", []byte(text), config.Flags{}, all.Specs())
}

const upstream = "upstream: {url: 'http://h:1'}\n"

func mustParse(t *testing.T, text string) *config.Config {
	t.Helper()
	c, err := parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestErrorsNameThePlaceAndTheRemedy(t *testing.T) {
	for text, want := range map[string]string{
		"":                                                   "proxy.yaml: upstream.url: is required",
		"upstream:\n  url: localhost:8000":                   `proxy.yaml:2: upstream.url: "localhost:8000" is not an http or https URL`,
		"upstream:\n  url: http://u:pw@h":                    "proxy.yaml:2: upstream.url: cannot have a password",
		"upstream:\n  url: http://h\n  ulr: 1":               `proxy.yaml:3: unknown key "upstream.ulr"; did you mean "url"?`,
		"upstream: http://h":                                 "proxy.yaml:1: upstream: needs keys and values",
		"upstream:\n\turl: http://h":                         "proxy.yaml:2: not valid YAML",
		"upstream:\n \turl: http://h":                        "line 2 is indented with a tab",
		"listen:\u00a0a\nupstream:\n":                        "line 1 has a no-break space",
		"upstream:\n  url:\u00a0http://h":                    "proxy.yaml:2: upstream: has a no-break space",
		"upstream: {url: 'http://h', dialect: vlm}":          `unknown value "vlm"; did you mean "vllm"?`,
		"upstream: {url: 'http://h', ca_file: /nonexistent}": "proxy.yaml:1: upstream.ca_file: open /nonexistent",

		upstream + "listen: 8080":                       `proxy.yaml:2: listen: "8080" is not an address with a port`,
		upstream + "listen: ${THINKWIRE_TEST_UNSET}":    "proxy.yaml:2: listen: the environment variable THINKWIRE_TEST_UNSET is not set",
		upstream + "listen: :1\nlisten: :2":             "proxy.yaml:3: listen is already set on line 2",
		upstream + "drain_timeout: 30":                  `proxy.yaml:2: drain_timeout: "30" is not a duration with a unit`,
		upstream + "limits: {event: 16 megs}":           `limits.event: "16 megs" is not a size`,
		upstream + "limits: {memory: half}":             `limits.memory: "half" is neither auto nor a size`,
		upstream + "limits: {memory: 512}":              "limits.memory: 512 is less than 1MiB",
		upstream + "limits: {nesting: 0}":               "proxy.yaml:2: limits.nesting: must be between",
		upstream + "tls: {cert_file: a}":                "proxy.yaml:2: tls: needs both",
		upstream + "usage_log_headers: [Authorization]": "must not name a header that holds a key",
		upstream + "limits: &a {<<: *a}":                "proxy.yaml:2: limits.<<: merges itself",
		"hello":                                         "proxy.yaml:1: the file: needs keys and values",
		upstream + "---\nlisten: :1":                    "proxy.yaml:3: a second YAML document",

		upstream + "stages:\n  reasonig_split:":                       `proxy.yaml:3: unknown stage "reasonig_split"; did you mean "reasoning_split"?`,
		upstream + "stages: [token_count]":                            "proxy.yaml:2: stages: needs keys and values",
		upstream + "stages:\n  token_count: maybe":                    `proxy.yaml:3: stages.token_count: "maybe" is neither true nor false`,
		upstream + "stages:\n  token_count:\n  Token-Count:":          "proxy.yaml:4: stages.token_count is already set on line 3",
		upstream + "stages:\n  usage_injection:":                      "proxy.yaml:3: usage_injection needs the stage token_count",
		upstream + "stages:\n  reasoning_split:\n    format: qwen":    `proxy.yaml:4: stages.reasoning_split.format: unknown format "qwen" (see ` + "`thinkwire formats`" + `); did you mean "qwen3"?`,
		upstream + "stages:\n  reasoning_split:\n    feild: both":     `proxy.yaml:4: unknown key "stages.reasoning_split.feild"; did you mean "field"?`,
		upstream + "stages: {reasoning_split: {markers: {open: a}}}":  "needs both open and close",
		upstream + "stages: {token_count: {tokenizer: /nonexistent}}": "proxy.yaml:2: stages.token_count.tokenizer:",
		upstream + "stages:\n  include_reasoning: {enforce: true}":    "proxy.yaml:3: stages.include_reasoning.enforce: needs reasoning_split",

		upstream + "stages: {reasoning_split: , thinking_budget: {budget: 5}}": `"stages.thinking_budget.budget"; the options are answer_reserve, max_tokens`,
		upstream + "stages: {reasoning_split: , thinking_budget: {max: 5}}":    `did you mean "max_tokens"?`,
		upstream + "stages: {hide: }":                                          `unknown stage "hide"; the options are `,
		upstream + "heartbeat: {style: ping}":                                  `unknown value "ping"; the options are comment, chunk`,
		upstream + "stages: {reasoning_split: {format: hf}}":                   "set `format: auto`",
		upstream + "stages: {reasoning_split: {format: response-template}}":    "`markers: {open:",

		upstream + "models:\n- stages: {}":                                                                           "proxy.yaml:3: an entry of models needs a match",
		upstream + "models:\n- match: a\n  stages: {include_reasoning: {enforce: true}}":                             "proxy.yaml:4: stages.include_reasoning.enforce holds for all models",
		upstream + "stages: {token_count: , usage_injection: }\nmodels:\n- match: a\n  stages: {token_count: false}": `proxy.yaml:5: usage_injection needs the stage token_count, which is not enabled (for models that match "a")`,
		upstream + enforced + "models: [{match: a, stages: {include_reasoning: false}}]":                             "cannot be turned off",
		upstream + enforced + "models: [{match: a, stages: {reasoning_split: {format: none}}}]":                      "needs reasoning_split",
	} {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q:\ngot  %v\nwant %s", text, err, want)
		}
	}
}

const enforced = "stages: {reasoning_split: , include_reasoning: {default: false, enforce: true}}\n"

func TestStagesThatRun(t *testing.T) {
	for text, want := range map[string]string{
		"":        "reasoning_split tool_calls history token_count usage_injection include_reasoning",
		"stages:": "",
		"stages: {include_reasoning: true, TOKEN-COUNT: {}, reasoning_split: , usage_injection: false}": "reasoning_split token_count include_reasoning",
	} {
		if got := strings.Join(mustParse(t, upstream+text).Pipeline.Names(), " "); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestModelsAreLaidOverTheCommonStages(t *testing.T) {
	c := mustParse(t, upstream+`
stages: {reasoning_split: {field: both, start: inside}}
models:
  - {match: "org/*-r1", stages: {reasoning_split: {start: outside}, token_count: true}}
  - {match: "*", stages: {reasoning_split: false}}`)
	pipeline := c.PipelineFor([]string{"alias", "ORG/x/Model-R1"})
	if !slices.Equal(pipeline.Names(), []string{"reasoning_split", "token_count"}) {
		t.Fatalf("got %v", pipeline.Names())
	}
	wantOptions(t, pipeline[0], "{field: both, start: outside}")
	if other := c.PipelineFor([]string{"a/b"}); len(other) != 0 {
		t.Errorf("got %v", other.Names())
	}
}

func TestMergesFollowYAML(t *testing.T) {
	c := mustParse(t, upstream+`
models:
  - {match: a, stages: {reasoning_split: &a {field: both, markers: {open: "[", close: "]"}}}}
  - {match: b, stages: {reasoning_split: &b {<<: *a, start: inside}}}
  - {match: c, stages: {reasoning_split: {<<: [{field: reasoning}, *b], markers: {}}}}`)
	for model, want := range map[string]string{
		"b": `{format: auto, start: inside, field: both, whitespace: trim, markers: {open: '[', close: ']'}}`,
		"c": `{format: auto, start: inside, field: reasoning, whitespace: trim, markers: {open: '', close: ''}}`,
	} {
		wantOptions(t, c.PipelineFor([]string{model})[0], want)
	}
}

// wantOptions fails unless a stage has the options in want, which is YAML.
func wantOptions(t *testing.T, step stages.Step, want string) {
	t.Helper()
	var got, wanted map[string]any
	encoded, err := yaml.Marshal(step.Stage)
	if err := errors.Join(err, yaml.Unmarshal(encoded, &got), yaml.Unmarshal([]byte(want), &wanted)); err != nil {
		t.Fatal(err)
	}
	for key, value := range wanted {
		if !reflect.DeepEqual(got[key], value) {
			t.Errorf("%s.%s is %v, want %v", step.Name, key, got[key], value)
		}
	}
}

func TestFlagsAndEnvironment(t *testing.T) {
	t.Setenv("THINKWIRE_UPSTREAM_API_KEY", "k")
	t.Setenv("PORT", "9")
	t.Setenv("ON", "true")
	c, err := config.Parse("f", []byte("listen: :1\nadmin_listen: '[::1]:${PORT}'\nupstream: {url: bad, always_stream: '${ON}'}"),
		config.Flags{Upstream: "https://h/pre/v1/", Listen: ":2"}, all.Specs())
	if err != nil {
		t.Fatal(err)
	}
	if c.Listen != ":2" || c.AdminListen != "[::1]:9" || c.Upstream.Base.String() != "https://h/pre" || c.Upstream.APIKey != "k" || !*c.Upstream.AlwaysStream {
		t.Errorf("got %+v", c)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "# é\nupstream:\n  url: http://h:1\nheartbeat: &beat\n  interval: 90s\nlimits:\n  event: 1536KiB\n  requests: 1000\n"
	wide := []byte{0xFF, 0xFE}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, text := range []string{
		clean, "\uFEFF" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), string(wide), "---\n" + clean + "---\n",
		strings.NewReplacer("90s", "1m 30s", "1536KiB", "1.5 mib", "1000", "1_000").Replace(clean),
	} {
		c := mustParse(t, text)
		if c.Upstream.URL != "http://h:1" || c.Heartbeat.Interval != 90*time.Second || c.Limits.Event != 1536<<10 || c.Limits.Requests != 1000 {
			t.Errorf("%q: got %+v", text, c)
		}
	}
}

func TestAFileOfVersion1KeepsItsMeaning(t *testing.T) {
	t.Setenv("THINKWIRE_TEST_KEY", "k")
	stored, err := os.ReadFile("testdata/v1.yaml")
	if err != nil {
		t.Fatal(err)
	}
	c := mustParse(t, string(stored))
	want := &config.Config{
		Listen: ":9000", AdminListen: "127.0.0.1:9001",
		Upstream: config.Upstream{
			URL: "https://backend:8443/team/v1", Base: url.URL{Scheme: "https", Host: "backend:8443", Path: "/team"},
			Dialect: "sglang", APIKey: "k", Responses: "auto", AlwaysStream: new(true),
			ConnectTimeout: 2 * time.Second, ReadTimeout: 30 * time.Minute, StallTimeout: time.Minute,
		},
		Heartbeat: config.Heartbeat{Interval: 20 * time.Second, Style: "chunk"},
		UsageLog:  "-", UsageLogHeaders: []string{"X-Customer"},
		DrainTimeout: 90 * time.Second,
		Limits:       config.Limits{RequestBody: 1e6, ReplyBody: 1 << 30, Event: 512 << 10, Nesting: 64, Requests: 100},
		Pipeline:     c.Pipeline, Steps: c.Steps, Models: c.Models,
	}
	if !reflect.DeepEqual(c, want) {
		t.Errorf("got  %+v\nwant %+v", c, want)
	}

	options := map[string]string{
		"reasoning_split":   "{format: qwen3, start: inside, field: both, whitespace: keep}",
		"structured_output": "{reasoning_boundary: structural_tag}",
		"thinking_budget":   "{max_tokens: 4096, answer_reserve: 256, message: Time is up.}",
		"token_count":       "{source: usage}",
		"usage_injection":   "{always: true}",
		"reasoning_preview": "{max_bytes: 80}",
		"include_reasoning": "{default: false, enforce: true}",
	}
	for _, step := range c.Pipeline {
		wantOptions(t, step, cmp.Or(options[step.Name], "{}"))
	}
	own := c.PipelineFor([]string{"own-7b"})
	if len(c.Pipeline) != 9 || len(own) != 8 {
		t.Fatalf("got %v, and for the model %v", c.Pipeline.Names(), own.Names())
	}
	wantOptions(t, own[0], "{field: both, markers: {open: <a>, close: </a>}}")
}

func FuzzParse(f *testing.F) {
	f.Add(upstream + "stages: &s {reasoning_split: {format: basic}}\nmodels: [{match: a, stages: {<<: *s}}]\nlimits: {event: 1KiB}")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "_file") || strings.Contains(text, "tokenizer") {
			t.Skip("it would open files")
		}
		if c, err := parse(text); err != nil && !strings.HasPrefix(err.Error(), "proxy.yaml") || err == nil && c.Upstream.Base.Host == "" {
			t.Fatalf("got %+v, %v", c, err)
		}
	})
}
