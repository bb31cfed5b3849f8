package sse

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func load(t *testing.T, src string) Value {
	t.Helper()
	root, err := new(Doc).Load([]byte(src), 64)
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestEdits(t *testing.T) {
	for _, tc := range []struct {
		name, src, want string
		edit            func(Value)
	}{
		{"none", `{ "a" : 1 }`, `{ "a" : 1 }`, func(v Value) { v.Get("a") }},
		{"replace", `{"a":1,"b": [ 1e3 ]}`, `{"a":"<é\n","b": [ 1e3 ]}`, func(v Value) { v.SetText("a", []byte("<é\n")) }},
		{"add to empty", `{}`, `{"a":2}`, func(v Value) { v.SetCount("a", 1); v.SetCount("a", 2) }},
		{"delete all", `{"a":1,"b":2}`, `{}`, func(v Value) { v.Delete("a"); v.Delete("b") }},
		{"delete repeats", `{"a":1,"b":2,"\u0061":3}`, `{"b":2}`, func(v Value) { v.Delete("a") }},
		{"set after delete", `{"a":1}`, `{"a":2}`, func(v Value) { v.Delete("a"); v.SetCount("a", 2) }},
		{"escaped key", `{"\u0061":"\"}"}`, `{"\u0061":5}`, func(v Value) { v.SetCount("a", 5) }},
		{"nested", `{"a":[{"b":1},2]}`, `{"a":[{"b":1,"c":null}]}`, func(v Value) {
			items := slices.Collect(v.Get("a").Items())
			items[0].Set("c", []byte("null"))
			items[1].Remove()
		}},
		{"restore", `{"a":{"b":1}}`, `{"a":{"b":2}}`, func(v Value) {
			v.Get("a").SetCount("b", 2)
			v.SetCount("a", 0)
			v.Get("a").Restore()
		}},
		{"wrong types", `{"a":[]}`, `{"a":[]}`, func(v Value) { v.Get("a").SetCount("b", 1); v.Get("x").Get("y").Delete("z") }},
	} {
		t.Run(tc.name, func(t *testing.T) {
			root := load(t, tc.src)
			tc.edit(root)
			if got := string(root.Append(nil)); got != tc.want || root.Changed() != (tc.src != tc.want) {
				t.Errorf("got %s (changed: %v), want %s", got, root.Changed(), tc.want)
			}
		})
	}
}

func TestCounts(t *testing.T) {
	for _, tc := range []struct {
		src  string
		last int
		want []int
	}{
		{`[ ]`, 0, nil},
		{`[1, 22 ,-3,1.5]`, 0, []int{1, 22, -1, -1}},
		{`[1,2,3]`, 2, []int{2, 3}},
		{`[1,2,3]`, 3, []int{1, 2, 3}},
		{`[1,2,3]`, 9, []int{1, 2, 3}},
		{`null`, 0, nil},
	} {
		if got := slices.Collect(load(t, tc.src).Counts(tc.last)); !slices.Equal(got, tc.want) {
			t.Errorf("last %d of %s: got %v, want %v", tc.last, tc.src, got, tc.want)
		}
	}
}

func TestHalvesOfASurrogatePairSurvive(t *testing.T) {
	var text []byte
	for _, half := range []string{`"a\ud83d"`, `"\ude00b"`} {
		text = append(text, load(t, half).Text()...)
	}
	if got, want := string(AppendString(nil, text)), `"a\ud83d\ude00b"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestLoadRefuses(t *testing.T) {
	for src, want := range map[string]error{
		`{"a":tru}`:                          ErrInvalid,
		`{"a":1} x`:                          ErrInvalid,
		``:                                   ErrInvalid,
		strings.Repeat("[", 8<<20):           ErrTooDeep,
		`"` + strings.Repeat("[", 999) + `"`: nil,
	} {
		if _, err := new(Doc).Load([]byte(src), 64); !errors.Is(err, want) {
			t.Errorf("%.20s: got %v, want %v", src, err, want)
		}
	}
}

func TestPatchingAllocatesNothing(t *testing.T) {
	src := []byte(`{"id":"x","choices":[{"delta":{"content":"\u003c\"é\n"},"token_ids":[1,2]}]}`)
	var doc Doc
	var out []byte
	allocations := testing.AllocsPerRun(100, func() {
		root, _ := doc.Load(src, 64)
		for choice := range root.Get("choices").Items() {
			delta := choice.Get("delta")
			delta.SetText("reasoning", delta.Get("content").Text())
			delta.Delete("content")
			for id := range choice.Get("token_ids").Counts(0) {
				choice.SetCount("last", id)
			}
		}
		out = root.Append(out[:0])
	})
	want := `{"id":"x","choices":[{"delta":{"reasoning":"<\"é\n"},"token_ids":[1,2],"last":2}]}`
	if allocations != 0 || string(out) != want {
		t.Errorf("%v allocations for %s", allocations, out)
	}
}

// FuzzPatch makes the same edits with a Doc and with encoding/json.
func FuzzPatch(f *testing.F) {
	f.Add([]byte(`{"a":"\ud83d\ude00\\","\u0062":{"c":[1,"]"]},"d":null}`), "b", "a", "x\x00\"")
	f.Fuzz(func(t *testing.T, src []byte, set, remove, text string) {
		root, err := new(Doc).Load(src, 1000)
		if !errors.Is(err, ErrTooDeep) && (err == nil) != json.Valid(src) {
			t.Fatalf("Load says %v, encoding/json disagrees", err)
		}
		want := decodeObject(src)
		if err != nil || want == nil || !utf8.Valid(src) || !utf8.ValidString(set+" "+text) {
			return
		}
		members := 0
		for member := range root.Items() {
			members++
			if !member.IsString() {
				continue
			}
			var before, after string
			if json.Unmarshal(member.Raw(), &before) != nil || json.Unmarshal(AppendString(nil, member.Text()), &after) != nil || before != after {
				t.Fatalf("%s became %q", member.Raw(), after)
			}
		}
		if members != len(want) || bytes.Contains(bytes.ToLower(src), []byte(`\ud`)) {
			return // parsers differ on repeated keys and on lone surrogates in keys
		}
		root.SetText(set, []byte(text))
		root.Delete(remove)
		want[set] = text
		delete(want, remove)
		if got := root.Append(nil); !reflect.DeepEqual(decodeObject(got), want) {
			t.Fatalf("got %s, want %v", got, want)
		}
	})
}

func decodeObject(src []byte) (object map[string]any) {
	decoder := json.NewDecoder(bytes.NewReader(src))
	decoder.UseNumber()
	if decoder.Decode(&object) != nil {
		return nil
	}
	return object
}
