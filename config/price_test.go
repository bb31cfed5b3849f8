package config_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"thinkwire/config"
	"thinkwire/stages/all"
)

func parseBoth(content string) (*config.Config, config.Prices, [2]error) {
	cfg, whole := config.Parse("f", []byte(content), config.Flags{Upstream: "http://127.0.0.1:1"}, all.Specs())
	prices, alone := config.ParsePrices("f", []byte(content))
	return cfg, prices, [2]error{whole, alone}
}

func TestPricesAndStagesDoNotShadowEachOther(t *testing.T) {
	cfg, prices, errs := parseBoth(`
models:
  - {match: "qwen3-8b", price: {prompt: 0.1, completion: 010}}
  - {match: "qwen3*", stages: {answer_stop: true}}
  - {match: "Qwen*", price: {prompt: 0.30, cached: .03, completion: "1.20"}}
`)
	if errs != [2]error{} {
		t.Fatal(errs)
	}
	if names := cfg.PipelineFor([]string{"qwen3-8b"}).Names(); !slices.Contains(names, "answer_stop") {
		t.Errorf("the stages are %v", names)
	}
	for model, want := range map[string]string{"qwen3-8b": "&{1/10 1/10 10/1}", "qwen3-32b": "&{3/10 3/100 6/5}", "llama": "<nil>"} {
		if got := fmt.Sprint(prices.For(model)); got != want {
			t.Errorf("%s costs %s, want %s", model, got, want)
		}
	}
}

func TestPricesNeedNoSecretsOrFiles(t *testing.T) {
	_, prices, errs := parseBoth(`
tls: {cert_file: missing.pem, key_file: missing.key}
upstream: {api_key: "${THINKWIRE_UNSET}"}
models:
  - match: m
    stages: {token_count: {tokenizer: missing.json}}
    price: {prompt: 1, completion: 2}
`)
	if errs[0] == nil || errs[1] != nil || prices.For("m") == nil {
		t.Errorf("got %v, %v", prices, errs)
	}
}

func TestBadPrices(t *testing.T) {
	for price, want := range map[string]string{
		"":                                     "needs both prompt and completion",
		"{prompt: 1}":                          "needs both prompt and completion",
		"0.3":                                  "needs keys and values",
		"{prompt: 1, completion: -2}":          `completion: "-2" is not an amount`,
		"{prompt: $1, completion: 2}":          `prompt: "$1" is not an amount`,
		"{prompt: 1/3, completion: 2}":         `prompt: "1/3" is not an amount`,
		"{prompt: 1, cached: , completion: 2}": `cached: "" is not an amount`,
		"{prompt: 0,30, completion: 2}":        `unknown key "models[0].price.30"`,
		"{prompt: 1, completions: 2}":          `did you mean "completion"?`,
	} {
		_, _, errs := parseBoth("models:\n  - match: m\n    price: " + price)
		for _, err := range errs {
			if got := fmt.Sprint(err); !strings.HasPrefix(got, "f:3: ") || !strings.Contains(got, want) {
				t.Errorf("%s: got %q, want %q", price, got, want)
			}
		}
	}
}
