package reasoningsplit

import (
	"bytes"
	"slices"

	"thinkwire/stages"
)

// Asking a server to keep a format's special markers exposes every other special
// token too, and no server lists them. They are recognised by their shape and
// then, where the backend can tell, confirmed to be a single token.

const longestSpecial = 48

// namedSpecials are the usual special tokens that have no bar in them.
var namedSpecials = []string{
	"<s>", "</s>", "<bos>", "<eos>", "<pad>", "<unk>", "<mask>", "<start_of_turn>", "<end_of_turn>",
	"[BOS]", "[EOS]", "[PAD]", "[INST]", "[/INST]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]",
	"[TOOL_CALLS]", "[ARGS]", "[CALL_ID]", "[TOOL_RESULTS]", "[/TOOL_RESULTS]",
}

// specialShape returns the size of the bracketed word that input starts with, or
// reports that more input could complete one.
func specialShape(input []byte, end bool) (size int, partial bool) {
	if input[0] != '<' && input[0] != '[' {
		return 0, false
	}
	for i := 1; i < longestSpecial; i++ {
		switch {
		case i == len(input):
			return 0, !end
		case input[i] == '>' || input[i] == ']':
			return i + 1, false
		case input[i] <= ' ' || input[i] == '<' || input[i] == '[':
			return 0, false
		}
	}
	return 0, false
}

// specialTokens returns the test that a machine applies to each bracketed word.
func specialTokens(g *grammar, backend stages.Backend) func([]byte) bool {
	// A reply full of look-alikes must not turn into as many look-ups.
	lookups := 32
	return func(word []byte) bool {
		barred := word[0] == '<' && bytes.ContainsAny(word, "|｜")
		if !barred && !slices.Contains(namedSpecials, string(word)) && !bytes.HasPrefix(word, []byte("<unused")) {
			return false
		}
		if g.owns(word) || lookups == 0 {
			return false
		}
		ids, known := backend.Vocabulary(string(word))
		if known && len(ids) != 1 {
			lookups--
			return false
		}
		return true
	}
}
