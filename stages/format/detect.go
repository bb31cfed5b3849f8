package format

import (
	"slices"
	"strings"
)

// A clue ties a piece of text to the format that it gives away.
type clue struct{ text, format string }

// signatures occur in a family's chat template or vocabulary. The distinctive
// ones come first, because many vocabularies also have <think>.
var signatures = []clue{
	{"<|channel|>", "gpt_oss"},
	{"<|channel>", "gemma4"},
	{"<|content_thinking|>", "inkling"},
	{"to=self<|message|>", "muse_glimmer"},
	{"<|open|>think<|sep|>", "kimi_k3"},
	{"<|START_THINKING|>", "cohere_command4"},
	{"<|inner_prefix|>", "apertus2509"},
	{"<|plamo:begin_think:plamo|>", "plamo3"},
	{"<|think:start|>", "solar_open2"},
	{"<ifm|think>", "k2_horizon"},
	{"<seed:think>", "seed_oss"},
	{"<mm:think>", "minimax_m3"},
	{"<ernie:think>", "ernie55"},
	{"◁think▷", "kimi"},
	{"Here is my thought process:", "granite"},
	{"[THINK]", "mistral"},
	{"<think>", "qwen3"},
	{"</think>", "qwen3"},
}

// names holds the words of a model's name, all of which must occur. The first
// match wins: the R1 distils have qwen in their names too.
var names = []clue{
	{"deepseek-r1", "deepseek_r1"}, {"deepseek-v4.1", "deepseek_v41"}, {"deepseek-v4", "deepseek_v4"},
	{"deepseek-v3", "deepseek_v3"}, {"gemma-4", "gemma4"}, {"gemma4", "gemma4"}, {"qwq", "deepseek_r1"},
	{"qwen3 thinking", "qwen3_thinking"}, {"qwen3", "qwen3"},
	{"glm-5", "glm47"}, {"glm-4.7", "glm47"}, {"glm-4.6", "glm45"}, {"glm-4.5", "glm45"},
	{"hunyuan-a13b", "hunyuan_a13b"}, {"hy3", "hy_v3"}, {"hy-v3", "hy_v3"},
	{"kimi-k3", "kimi_k3"}, {"kimi-k2 instruct", "think"}, {"kimi-k2", "kimi_k2"}, {"kimi", "kimi"},
	{"step-3p5", "step3p5"}, {"step3p5", "step3p5"}, {"step-3.5", "step3p5"}, {"step3", "step3"},
	{"seed-oss", "seed_oss"}, {"seedoss", "seed_oss"},
	{"minimax-m3", "minimax_m3"}, {"minimax-m2", "minimax_m2"},
	{"command-a reasoning", "cohere_command4"}, {"nemotron-3", "nemotron_v3"},
	{"gpt-oss", "gpt_oss"}, {"magistral", "mistral"}, {"olmo-3 think", "olmo3"}, {"ernie-4.5 thinking", "ernie45"},
	{"granite-3.2", "granite"}, {"apertus", "apertus2509"}, {"laguna", "poolside_v1"}, {"k2-horizon", "k2_horizon"},
	{"plamo-3", "plamo3"}, {"muse-glimmer", "muse_glimmer"}, {"inkling", "inkling"}, {"mimo", "mimo"},
}

// Evidence is what is known about a model. Any of it may be missing.
type Evidence struct {
	Template string            // the chat template, or prompts rendered with it
	IsToken  func(string) bool // whether a text is one entry of the vocabulary
	Names    []string          // as served, then those of its base model
}

// What gave a format away. The first two are the backend's word for it.
const (
	FromTemplate  = "template"
	FromTokenizer = "tokenizer"
	FromName      = "name"
	FromDefault   = "default" // nothing did, so a leading <think> block is split and nothing else
	FromConfig    = "config"  // the operator named it; Detect never says this
)

// Detect picks a model's format and says what gave it away.
func Detect(e Evidence) (f *Format, from string) {
	named := byName(e.Names)
	if f := bySignature(named, func(s string) bool { return strings.Contains(e.Template, s) }); f != nil {
		return f, FromTemplate
	}
	if e.IsToken != nil {
		// Trying the name's own opener first spares a look-up for each family.
		if named != nil && e.IsToken(named.Open[0]) {
			return named, FromTokenizer
		}
		if f := bySignature(named, e.IsToken); f != nil {
			return f, FromTokenizer
		}
	}
	if named != nil {
		return named, FromName
	}
	return Lookup("think"), FromDefault
}

// bySignature finds the family. Within it, the name knows the member.
func bySignature(named *Format, has func(string) bool) *Format {
	for _, signature := range signatures {
		if !has(signature.text) {
			continue
		}
		family := Lookup(signature.format)
		if named != nil && named.Open[0] == family.Open[0] {
			return named
		}
		return family
	}
	return nil
}

func byName(modelNames []string) *Format {
	for _, name := range modelNames {
		name = strings.ReplaceAll(strings.ToLower(name), "_", "-")
		absent := func(word string) bool { return !strings.Contains(name, word) }
		for _, clue := range names {
			if !slices.ContainsFunc(strings.Fields(clue.text), absent) {
				return Lookup(clue.format)
			}
		}
	}
	return nil
}
