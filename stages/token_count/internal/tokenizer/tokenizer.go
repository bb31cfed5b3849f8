// Package tokenizer turns text into the token ids that the Hugging Face
// library gives for a tokenizer.json.
//
// Ollama's package does the encoding. It passes over the settings that it does
// not implement, and a wrong count would then go unnoticed, so Load refuses them.
package tokenizer

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	ollama "github.com/ollama/ollama/mlxrunner/tokenizer"
)

// A Tokenizer is safe for concurrent use.
type Tokenizer struct{ bpe *ollama.Tokenizer }

// Load reads a tokenizer.json. The path names the file or the folder that holds it.
func Load(path string) (*Tokenizer, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, "tokenizer.json")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	bpe, err := parse(bytes.TrimPrefix(data, []byte("\uFEFF")))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &Tokenizer{bpe}, nil
}

func parse(data []byte) (*ollama.Tokenizer, error) {
	if err := check(data); err != nil {
		return nil, err
	}
	data, err := withNewEmoji(data)
	if err != nil {
		return nil, err
	}
	return ollama.LoadFromBytes(data)
}

// Encode returns the ids of all of text: no token is added at either end, and
// the file's padding and truncation do not apply.
func (t *Tokenizer) Encode(text string) []int32 { return t.bpe.Encode(text, false) }
