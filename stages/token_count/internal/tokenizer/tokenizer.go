// Package tokenizer reads a Hugging Face tokenizer.json.
package tokenizer

import (
	"os"

	"github.com/ollama/ollama/mlxrunner/tokenizer"
)

// A Tokenizer is safe for concurrent use.
type Tokenizer struct{ bpe *tokenizer.Tokenizer }

// Load reads a tokenizer.json.
func Load(path string) (*Tokenizer, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	bpe, err := tokenizer.LoadFromBytes(data)
	return &Tokenizer{bpe}, err
}

// Encode returns the ids of text, with no token added at either end.
func (t *Tokenizer) Encode(text string) []int32 { return t.bpe.Encode(text, false) }
