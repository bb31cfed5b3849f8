package format

import (
	"slices"
	"testing"
)

func TestNamesAreUnique(t *testing.T) {
	all := Names()
	if slices.Sort(all); len(slices.Compact(slices.Clone(all))) != len(all) {
		t.Errorf("a name is used twice: %v", all)
	}
	for _, c := range slices.Concat(inText, names) {
		if !Lookup(c.format).Splits() {
			t.Errorf("%q points to %s, which is no format that splits", c.text, c.format)
		}
	}
}

func TestDetect(t *testing.T) {
	vocabulary := func(tokens ...string) func(string) bool {
		return func(text string) bool { return slices.Contains(tokens, text) }
	}
	for _, tc := range []struct {
		evidence     Evidence
		format, from string
	}{
		{Evidence{Template: "<think> <|channel>", Names: []string{"qwen3"}}, "gemma4", "template"},
		{Evidence{Template: "split('</think>')", Names: []string{"alias", "deepseek-ai/DeepSeek-R1"}}, "deepseek_r1", "template"},
		{Evidence{IsToken: vocabulary("<think>", "<mm:think>")}, "minimax_m3", "tokenizer"},
		{Evidence{IsToken: vocabulary("<think>", "[THINK]"), Names: []string{"Nemotron-3-Nano"}}, "nemotron_v3", "tokenizer"},
		{Evidence{IsToken: vocabulary(), Names: []string{"Olmo-3-7B-Think"}}, "olmo3", "name"},
		{Evidence{Names: []string{"Qwen3-4B-Thinking-2507"}}, "qwen3_thinking", "name"},
		{Evidence{Names: []string{"DeepSeek_V4"}}, "deepseek_v4", "name"},
		{Evidence{Names: []string{"Kimi-K3"}}, "kimi_k3", "name"},
		{Evidence{Template: "<|eot|><|start|>assistant", IsToken: vocabulary("<|channel|>")}, "muse", "template"},
		{Evidence{Template: "<|eot|><|start|>assistant", Names: []string{"Muse-Glimmer-30B"}}, "muse_glimmer", "template"},
		{Evidence{Template: "<|channel|> <rfl:parameter name="}, "beam", "template"},
		{Evidence{IsToken: vocabulary("<think:opensource>"), Names: []string{"Hy3"}}, "hy_opensource", "tokenizer"},
		{Evidence{Template: "plain", IsToken: vocabulary(), Names: []string{"gpt-oss-20b"}}, "gpt_oss", "name"},
		{Evidence{Names: []string{"gpt-4.1-nano", "command-r"}}, "think", "default"},
	} {
		if f, from := Detect(tc.evidence); f.Name != tc.format || from != tc.from {
			t.Errorf("%+v: got %s from %s", tc.evidence, f.Name, from)
		}
	}
}

func TestNamesDoNotOverreach(t *testing.T) {
	for name, want := range map[string]string{
		"moonshotai/kimi-k2": "", "Kimi-K2-Instruct-0905": "", "Kimi-Linear-48B": "", "Kimi-VL-A3B-Instruct": "",
		"Kimi-K2-Thinking": "kimi_k2", "kimi-k2.5": "kimi_k2", "kimi-k2p5": "kimi_k2", "Kimi-VL-A3B-Thinking-2506": "kimi",
		"medgemma-4b-it": "", "gemma-4b": "", "gemma-4-31B-it": "gemma4", "gemma4:e4b": "gemma4",
		"run-step3000": "", "stepfun-ai/step3": "step3", "qwen4b-sft": "", "Qwen3.5-4B": "qwen3", "qwen35": "qwen3",
		"nemotron-3-8b-chat": "", "mimosa": "", "DeepSeek-R1T2": "deepseek_r1", "QwQ32B": "deepseek_r1",
		"Apriel-5B-Instruct": "", "Apriel-1.6-15b-Thinker": "apriel", "EXAONE-3.5": "", "EXAONE-Deep-32B": "exaone_deep",
	} {
		if got := byName([]string{name}); got != Lookup(want) {
			t.Errorf("%s: got %v, want %q", name, got, want)
		}
	}
}

func TestStartsInside(t *testing.T) {
	for _, tc := range []struct {
		format, key, value string
		inside             bool
	}{
		{"DeepSeek-R1", "enable_thinking", "false", true},
		{"qwen3", "enable_thinking", "true", false},
		{"nemotron_v3", "", "", true},
		{"nemotron_v3", "enable_thinking", "false", false},
		{"kimi_k2", "reasoning_effort", "none", false},
		{"deepseek_v4", "", "", false},
		{"deepseek_v4", "thinking", "true", true},
		{"hunyuan", "reasoning_effort", "no_think", false},
		{"hunyuan", "reasoning_effort", "high", true},
		{"minimax_m3", "thinking_mode", "adaptive", false},
		{"qwen4", "", "", true},
		{"qwen4", "reasoning_effort", "off", false},
		{"solar_open2", "reasoning_effort", "low", false},
	} {
		if Lookup(tc.format).StartsInside(map[string]string{tc.key: tc.value}) != tc.inside {
			t.Errorf("wrong for %+v", tc)
		}
	}
}

func TestOpens(t *testing.T) {
	for prompt, open := range map[string]bool{"a<think>": true, "a<think>\n \n": true, "<think>\n</think>\n": false, "<think> user assistant": false, "": false} {
		if Lookup("qwen3").Opens(prompt) != open {
			t.Errorf("wrong for %q", prompt)
		}
	}
	if !Lookup("gemma4").Opens("<|channel>thought\n") {
		t.Error("the label hides the opener")
	}
}
