package sse

import (
	"slices"
	"strings"
	"testing"
)

func FuzzElementsAreTheItems(f *testing.F) {
	for _, seed := range []string{`[]`, `[ ]`, `[1]`, ` [ {"a":"]"} , [2,[3]] ,"x", {"b":1,"a":{"c":[]}} ] `, `{"a":1}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		var a, b Doc
		list, err := a.Load(src, 64)
		if !list.IsArray() || err != nil {
			return
		}
		same, _ := b.Load(src, 64)
		var got, want []string
		for v := range list.Elements() {
			got = append(got, string(v.Raw()), string(v.Get("a").Raw()))
		}
		for v := range same.Items() {
			want = append(want, string(v.Raw()), string(v.Get("a").Raw()))
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestLongListsTakeNoNodes(t *testing.T) {
	var d Doc
	root, _ := d.Load([]byte(`{"choices":[{"token_ids":[`+strings.Repeat("1,", 1000)+`1],"logprobs":{"content":[`+strings.Repeat(`{"id":1},`, 1000)+`{}]}}]}`), 64)
	sum := 0
	for choice := range root.Get("choices").Items() {
		for entry := range choice.Get("logprobs").Get("content").Elements() {
			sum += max(entry.Get("id").Count(), 0)
		}
	}
	if sum != 1000 || cap(d.nodes) > 32 {
		t.Errorf("the ids add up to %d, and there is room for %d nodes", sum, cap(d.nodes))
	}
}
