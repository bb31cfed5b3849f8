package toolformat

import (
	"strings"
	"sync"
)

// Common reads the most widespread formats at once, for a model whose own is not known.
// As that is a guess, only the name of a tool that the request offers makes a call.
var Common = sync.OnceValue(func() *Format {
	g := new(grammar)
	for name := range strings.FieldsSeq("qwen3_coder glm47 seed_oss minimax_m2 mistral kimi_k2 deepseek_v3 deepseek_v31 deepseek_v32 deepseek_v4 gemma4 llama3_json") {
		for _, s := range Lookup(name).grammar.syntaxes {
			if guessed := *s; !s.unsure {
				guessed.unsure = true
				g.add(guessed)
			}
		}
	}
	return &Format{Name: "common", grammar: g}
})
