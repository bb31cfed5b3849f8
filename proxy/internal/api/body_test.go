package api

import (
	"slices"
	"strings"
	"testing"

	"thinkwire/sse"
)

func FuzzBody(f *testing.F) {
	for _, seed := range []string{
		`{}`, `{"messages":[]}`, `{"messages":{"a":1}}`, `{"input":[1],"tools":[2,3],"messag\u0065s" : [ {"a":[4]} ,"b"	] ,"messages":[5]}`, `{"input":"a","n":1}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		body, err := CheckBody([]byte(raw), 64)
		if err != nil {
			return
		}
		raw = strings.TrimSpace(strings.TrimPrefix(raw, "\uFEFF"))
		if written := string(body.Write(nil)); written != raw {
			t.Errorf("%s is written as %s", raw, written)
		}
		messages := slices.Collect(body.Messages())
		if want := slices.Collect(sse.Elements(sse.Member(raw, "messages"))); !slices.Equal(messages, want) {
			t.Errorf("%s has the messages %q, want %q", raw, messages, want)
		}
		messages = append(messages, "{}")
		edited := body.Set("stream", "true").WithMessages(messages).Write(nil)
		if got := slices.Collect(sse.Elements(sse.Member(string(edited), "messages"))); sse.Check(edited, 64) != nil || !slices.Equal(got, messages) {
			t.Errorf("%s is edited to %s", raw, edited)
		}
	})
}

func TestTextsMeetAtALineBreak(t *testing.T) {
	for pair, want := range map[[2]Text]bool{
		{"a", "b"}: false, {`a\n`, "b"}: true, {"a", `\nb`}: true, {`a\u000A`, "b"}: true, {`a\\n`, "b"}: false, {`a\\\n`, "b"}: true, {"a", `\\n`}: false,
	} {
		if pair[0].MeetsAtLineBreak(pair[1]) != want {
			t.Errorf("%s: want %v", pair, want)
		}
	}
}
