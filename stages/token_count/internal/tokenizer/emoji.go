package tokenizer

import (
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// newEmoji came with Unicode 16, which the Hugging Face library knows and Go 1.26 does not.
const newEmoji = "\U0001FA89\U0001FA8F\U0001FABE\U0001FAC6\U0001FADC\U0001FADF\U0001FAE9"

// withNewEmoji returns the tokenizer.json with newEmoji added to each character
// class that ends with the symbols, as those in DeepSeek's split pattern do.
func withNewEmoji(data []byte) ([]byte, error) {
	const key, symbols = "pre_tokenizer", `\\p{S}`
	raw := gjson.GetBytes(data, key).Raw
	if !strings.Contains(raw, symbols) {
		return data, nil
	}
	return sjson.SetRawBytes(data, key, []byte(strings.ReplaceAll(raw, symbols+"]", symbols+newEmoji+"]")))
}
