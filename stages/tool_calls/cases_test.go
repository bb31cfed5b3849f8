package toolcalls_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"thinkwire/proxytest"
)

func TestRecordedCases(t *testing.T) {
	folder := os.Getenv("THINKWIRE_CASES")
	if folder == "" {
		t.Skip("THINKWIRE_CASES is not set")
	}
	file, err := os.ReadFile(filepath.Join(folder, "tool-cases.jsonl"))
	if err != nil || len(file) == 0 {
		t.Fatal("no cases:", err)
	}
	proxies, random := map[string]*proxytest.Proxy{}, rand.New(rand.NewPCG(1, 2))
	for line := range strings.Lines(string(file)) {
		c := gjson.Parse(line)
		format, output := c.Get("format").Str, c.Get("output").Str
		thought, split, want := "Hm.</think>\n\n", "think", result{reasoning: "Hm.", answer: c.Get("content").Str, finish: "stop"}
		if format == "openai" {
			thought, split = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant", "gpt_oss"
		}
		if proxies[format] == nil {
			options := strings.Replace(settings("format: "+format), "reasoning_split: ", "reasoning_split: {format: "+split+"}", 1)
			// The cuts make tokens of all sorts, of which none must run from the prompt into its opener.
			template := func(gjson.Result) string { return "§<think>" }
			proxies[format] = serve(t, &proxytest.Engine{Template: template, RefusesTools: true}, options)
		}
		for call := range c.Get("calls").Values() {
			want.calls, want.finish = append(want.calls, call.Get("name").Str+" "+call.Get("arguments").Raw), "tool_calls"
		}
		p, r := proxies[format], request{tokens: cutUp(thought+output, random), functions: c.Get("tools.#.function").Raw}
		t.Run(c.Get("id").Str, func(t *testing.T) {
			t.Parallel()
			r.expect(t, p, want)
		})
	}
}

// cutUp cuts text into pieces of a few characters.
func cutUp(text string, random *rand.Rand) (pieces []string) {
	for rest := []rune(text); len(rest) > 0; {
		n := min(len(rest), 1+random.IntN(1<<random.IntN(6)))
		pieces, rest = append(pieces, string(rest[:n])), rest[n:]
	}
	return pieces
}
