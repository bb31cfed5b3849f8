package format

import (
	"regexp"
	"slices"
	"strings"
)

// A clue ties a piece of text to the format that it gives away.
type clue struct{ text, format string }

// inVocabulary holds tokens that give a family away. The distinctive ones come
// first, because many vocabularies also have <think>.
var inVocabulary = []clue{
	{"<|channel|>", "gpt_oss"},
	{"<|channel>", "gemma4"},
	{"<|content_thinking|>", "inkling"},
	{"<|START_THINKING|>", "cohere_command4"},
	{"<|inner_prefix|>", "apertus2509"},
	{"<|think:start|>", "solar_open2"},
	{"<ifm|think>", "k2_horizon"},
	{"<seed:think>", "seed_oss"},
	{"<mm:think>", "minimax_m3"},
	{"<ernie:think>", "ernie55"},
	{"<think:opensource>", "hy_opensource"},
	{"◁think▷", "kimi"},
	{"[THINK]", "mistral"},
	{"<think>", "qwen3"},
	{"</think>", "qwen3"},
}

// inText holds what gives a family away in its template, or in a prompt
// rendered with it: texts of several tokens, and then those tokens.
var inText = slices.Concat([]clue{
	{"to=self<|message|>", "muse"},
	{"<|eot|><|start|>assistant", "muse"},
	{"<ctrl0><ctrl1>", "ergo"},
	{"<|open|>think<|sep|>", "kimi_k3"},
	{"<|plamo:begin_think:plamo|>", "plamo3"},
	{"Here is my thought process:", "granite"},
	{"[BEGIN FINAL RESPONSE]", "apriel"},
}, inVocabulary, []clue{
	{"</thought>", "thought"},
})

// byFamily is the table, after the rows that stand for all with their markers.
var byFamily = func() (formats []*Format) {
	for _, c := range inText {
		formats = append(formats, Lookup(c.format))
	}
	return append(formats, table...)
}()

// names holds the words of a model's name, all of which must occur. The first
// match wins: the R1 distils have qwen in their names too.
var names = []clue{
	{"deepseek-r1", "deepseek_r1"}, {"deepseek-v4.1", "deepseek_v41"}, {"deepseek-v4", "deepseek_v4"},
	{"deepseek-v3", "deepseek_v3"}, {"gemma-4", "gemma4"}, {"gemma4", "gemma4"}, {"qwq", "deepseek_r1"},
	{"qwen3 thinking", "qwen3_thinking"}, {"qwen3", "qwen3"}, {"qwen4", "qwen4"},
	{"glm-5", "glm47"}, {"glm-4.7", "glm47"}, {"glm-4.6", "glm45"}, {"glm-4.5", "glm45"},
	{"hunyuan-a13b", "hunyuan_a13b"}, {"hy3", "hy_v3"}, {"hy-v3", "hy_v3"},
	{"kimi-k3", "kimi_k3"}, {"kimi-k2 thinking", "kimi_k2"}, {"kimi-k2.", "kimi_k2"}, {"kimi-k2p", "kimi_k2"},
	{"kimi-vl thinking", "kimi"}, {"kimi-dev", "kimi"},
	{"step-3p5", "step3p5"}, {"step3p5", "step3p5"}, {"step-3.5", "step3p5"}, {"step3", "step3"},
	{"seed-oss", "seed_oss"}, {"seedoss", "seed_oss"},
	{"minimax-m3", "minimax_m3"}, {"minimax-m2", "minimax_m2"},
	{"command-a reasoning", "cohere_command4"},
	{"nemotron-3 nano", "nemotron_v3"}, {"nemotron-3 super", "nemotron_v3"}, {"nemotron-3 ultra", "nemotron_v3"},
	{"gpt-oss", "gpt_oss"}, {"magistral", "mistral"}, {"olmo-3 think", "olmo3"}, {"ernie-4.5 thinking", "ernie45"},
	{"granite-3.2", "granite"}, {"apertus", "apertus2509"}, {"laguna", "poolside_v1"}, {"k2-horizon", "k2_horizon"},
	{"plamo-3", "plamo3"}, {"muse-glimmer", "muse_glimmer"}, {"inkling", "inkling"}, {"mimo", "mimo"},
	{"apriel thinker", "apriel"}, {"exaone-deep", "exaone_deep"}, {"gemini", "gemini"}, {"muse-spark", "muse"},
}

// bySignature finds the family. Within it, the name knows the member.
func bySignature(signatures []clue, named *Format, has func(string) bool) *Format {
	for _, signature := range signatures {
		if !has(signature.text) {
			continue
		}
		family := Lookup(signature.format)
		if named.sharesMarkers(family) {
			return named
		}
		return family
	}
	return nil
}

func byName(modelNames []string) *Format {
	for _, name := range modelNames {
		name = strings.ReplaceAll(strings.ToLower(name), "_", "-")
		absent := func(word string) bool { return !hasWord(name, word) }
		for _, clue := range names {
			if !slices.ContainsFunc(strings.Fields(clue.text), absent) {
				return Lookup(clue.format)
			}
		}
	}
	return nil
}

// sizeOrStep matches what makes a version's digit part of another number, as in
// gemma-4b and step3000.
var sizeOrStep = regexp.MustCompile(`^(\d\d|\d?b\b)`)

// hasWord reports whether name has word, other than within a longer word or number.
func hasWord(name, word string) bool {
	isLetter := func(c byte) bool { return 'a' <= c && c <= 'z' }
	for at := range len(name) {
		rest, found := strings.CutPrefix(name[at:], word)
		switch {
		case !found, at > 0 && isLetter(name[at-1]):
		case rest == "":
			return true
		case isLetter(word[len(word)-1]):
			if !isLetter(rest[0]) {
				return true
			}
		case !sizeOrStep.MatchString(rest):
			return true
		}
	}
	return false
}

func (f *Format) sharesMarkers(other *Format) bool {
	return f.Splits() && f.Open[0] == other.Open[0] && f.Close[0] == other.Close[0]
}
