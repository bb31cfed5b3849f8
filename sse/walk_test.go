package sse

import (
	"slices"
	"testing"
)

// FuzzWalk holds the functions that keep no index to what a Doc reads.
func FuzzWalk(f *testing.F) {
	for _, seed := range []string{
		`{}`, `[ ]`, `{"":"","a\"\\":"\\\\\"]}","b" : [1 ,-2e3,{"c":null}] , "\u0064":true}`, `[[],"\ud83d\ude00\ud800\n",false]`, `{"a`, `["\`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		if root, err := new(Doc).Load(src, 64); err == nil {
			checkWalk(t, root)
		}
	})
}

func checkWalk(t *testing.T, v Value) {
	raw := string(v.Raw())
	var got, want [][2]string
	for key, value := range Members(raw) {
		got = append(got, [2]string{key, value})
	}
	for element := range Elements(raw) {
		got = append(got, [2]string{"", element})
	}
	for item := range v.Items() {
		want = append(want, [2]string{item.Key(), string(item.Raw())})
		checkWalk(t, item)
	}
	if v.IsObject() {
		if edited := WithMember(raw, "b", "[0]"); Check([]byte(edited), 64) != nil || Member(edited, "b") != "[0]" {
			t.Errorf("%s is edited to %s", raw, edited)
		}
	}
	if !slices.Equal(got, want) || Unquote(raw) != string(v.Text()) || Member(raw, "b") != string(v.Get("b").Raw()) {
		t.Errorf("%s has %q and the text %q, want %q and %q", raw, got, Unquote(raw), want, v.Text())
	}
}
