package backend

import (
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"thinkwire/sse"
)

func FuzzAnnotations(f *testing.F) {
	f.Add("<bot><think>\n", []byte("data: {}\n\n"))
	f.Add("\": \r\n\nevent: x", []byte("event: formatted_prompt\n:\n\nevent: token_ids\n: \"[1],\\\"text\\\":\\\"x\\\"\"\n\n"))
	f.Add("", []byte("event: token_ids\n: 4"))
	f.Fuzz(func(t *testing.T, prompt string, noise []byte) {
		annotationsOf(noise)
		if !utf8.ValidString(prompt) {
			return
		}
		stream := []byte(string(noise) + "\n\n\nevent: formatted_prompt\n: ")
		stream = append(sse.AppendString(stream, prompt), "\n\nevent: token_ids\n: \"[1,2]\"\n\n"...)
		got := annotationsOf(stream)
		if !gjson.ValidBytes(got) || gjson.GetBytes(got, "text").Str != prompt || gjson.GetBytes(got, "token_ids").Raw != "[1,2]" {
			t.Errorf("got %s", got)
		}
	})
}
