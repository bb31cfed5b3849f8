package toolformat

import (
	"strings"
	"testing"
)

var testTools = []Tool{
	{"write", `{"properties": {"path": {"type": "string"}, "text": {"type": "string"}, "mode": {"type": "integer"}, "data": {}}}`},
	{"now", ""},
}

func writeCall(text string) Call {
	return Call{"write", []byte(`{"text": ` + quote(text) + `, "path": "/srv/app/cache/old"}`)}
}

// eachFormat runs a test for every row, which covers every family.
func eachFormat(t *testing.T, test func(t *testing.T, f *Format)) {
	for _, f := range All() {
		t.Run(f.Name, func(t *testing.T) { test(t, f) })
	}
}

func expect(t *testing.T, f *Format, text, answer string, calls ...Call) {
	t.Helper()
	if got := read(t, f, testTools, text, true); got.answer != answer || !sameCalls(got.calls, calls) {
		t.Errorf("%q:\ngot  %s\nwant %q and %s", text, got, answer, show(calls))
	}
}

func TestAValueMayQuoteTheFormat(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *Format) {
		whole := f.Render(writeCall("inner"))
		files := []string{whole, "Example:\n" + whole + "\n" + whole + "\n", f.Render(writeCall(whole)), "```\n" + whole + "\n```"}
		for _, marker := range markersOf(f) {
			files = append(files, "a "+marker+" b", marker)
		}
		if s := f.usual(); s.body == keyedBody {
			at := fields{key: "text"}
			ending := s.closer.write(at) + s.gap + s.tail.write(at) + s.close.write(at)
			files = append(files, "a"+ending+"\nb", ending, strings.Join(markersOf(f), ", "))
		}
		for _, file := range files {
			call := writeCall(file)
			expect(t, f, f.Render(call), "", call)
			expect(t, f, f.Render(call, writeCall("next")), "", call, writeCall("next"))
		}
	})
}

func TestACallInCodeIsText(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *Format) {
		for _, shape := range []string{
			"Like this:\n```xml\nCALL\n```\nSee?", "Like this:\n~~~\nCALL\n~~~", "Write `CALL` for it.", "Write ``CALL``",
			"1. Do:\n   ```\n   CALL\n   ```", "Here: ```\nCALL\n```", "````md\n```\nCALL\n```\nCALL\n````", "```\n```go\nCALL\n```",
		} {
			shown := strings.ReplaceAll(shape, "CALL", f.Render(writeCall("shown")))
			expect(t, f, shown, shown)
			expect(t, f, shown+"\n"+f.Render(writeCall("real")), shown, writeCall("real"))
		}
	})
}

func TestAFenceMayCloseRightAfterACall(t *testing.T) {
	f := Lookup("hermes")
	shown := "```\n" + f.Example() + "```"
	expect(t, f, shown, shown)
}

func TestHalfACallInCodeIsText(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *Format) {
		half, _, _ := strings.Cut(f.Render(writeCall("CUT")), "CUT")
		shown := "It begins:\n```\n" + half + "\n```"
		expect(t, f, shown+"\n"+f.Render(writeCall("real")), shown, writeCall("real"))
	})
}

func TestCodeThatNeverClosesHidesNoCall(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *Format) {
		call := writeCall("# Title\n```sh\nmake `x`\n```\n")
		answers := []string{"A stray ` mark.\n", "Fence it with ``` marks.\n", "About ~3 or ~~~4.\n"}
		if f.usual().place == anywhere {
			answers = append(answers, "A stray ` mark. ", "Look:\n```go\nx := 1\n")
		}
		for _, answer := range answers {
			expect(t, f, answer+f.Render(call, call), strings.TrimSpace(answer), call, call)
		}
	})
}

func TestAFenceThatWasCutStaysText(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *Format) {
		text := "Like this:\n```\n" + f.Render(writeCall("shown"))
		if got := read(t, f, testTools, text, false); got.answer != text {
			t.Errorf("%q: got %s", text, got)
		}
	})
}

func TestACutCallIsNeverCompleted(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *Format) {
		call := writeCall("a " + f.Render(Call{"write", []byte(`{"mode": 1}`)}) + " b")
		text := f.Render(call)
		valueFrom, valueTo := strings.Index(text, "a "), strings.Index(text, "/old")+len("/old")
		for size := range len(text) {
			got := read(t, f, testTools, text[:size], false)
			if len(got.calls) > 0 && !sameCalls(got.calls, []Call{call}) || valueFrom < size && size <= valueTo && got.cut != text[:size] {
				t.Fatalf("%q: got %s", text[:size], got)
			}
		}
	})
}

func TestCallsBeforeACutAreKept(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *Format) {
		text, _, _ := strings.Cut("Sure.\n"+f.Render(writeCall("first"), writeCall("secondCUT")), "CUT")
		got := read(t, f, testTools, text, false)
		if got.answer != "Sure." || !sameCalls(got.calls, []Call{writeCall("first")}) || !strings.HasSuffix(got.cut, "second") {
			t.Errorf("%q: got %s", text, got)
		}
	})
}

func TestAValueThatTheModelLeftOpenIsText(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *Format) {
		text, _, _ := strings.Cut("Sure.\n"+f.Render(writeCall("x")), "/cache")
		expect(t, f, text, text)
	})
}

func TestTextAroundCallsIsKept(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *Format) {
		call, now := writeCall("x"), Call{"now", []byte("{}")}
		expect(t, f, "Before.\n\n"+f.Render(call, now)+"\n\n", "Before.", call, now)
		expect(t, f, "Before.\n"+f.Render(call)+"\nAfter. ", "Before.\nAfter. ", call)
		expect(t, f, "\n"+f.Render(call)+"\nBetween.\n"+f.Render(call), "Between.", call, call)
		expect(t, f, " No call. \n", " No call. \n")
	})
}

func TestAnUndeclaredNameNeedsASureOpener(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *Format) {
		call := Call{"other", []byte(`{"a": "b"}`)}
		if text := f.Render(call); f.usual().unsure {
			expect(t, f, text, text)
		} else {
			expect(t, f, text, "", call)
		}
	})
}

func TestAnEnvelopeIsReadAfterEveryOpener(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *Format) {
		call := writeCall("x")
		envelope := `{"name": "write", "arguments": ` + string(call.Arguments) + "}"
		for _, opener := range f.Openers() {
			expect(t, f, "So: "+opener+envelope, "So:", call)
			expect(t, f, opener+envelope+"\n"+opener+envelope, "", call, call)
			expect(t, f, opener+"\n["+envelope+", "+envelope+"]", "", call, call)
		}
	})
}

func TestNestingIsBounded(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *Format) {
		tools := []Tool{{"write", `{"$ref": "#/$defs/tree", "$defs": {"tree": {"properties": {"data": {"$ref": "#/$defs/tree"}}}}}`}}
		for depth, tooDeep := range map[int]bool{16: false, 17: true} {
			arguments := strings.Repeat(`{"data": `, depth) + "1" + strings.Repeat("}", depth)
			got := read(t, f, tools, f.Render(Call{"write", []byte(arguments)}), true)
			if got.tooDeep != tooDeep || len(got.calls) == 1 == tooDeep {
				t.Errorf("depth %d: too deep is %t, and got %s", depth, got.tooDeep, got)
			}
		}
	})
}

func TestStringsAreStreamed(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *Format) {
		if f.usual().values == xmlValues {
			t.Skip("a value is decoded once it is complete")
		}
		text, _, _ := strings.Cut(f.Render(writeCall("so farCUT")), "CUT")
		pieces, _ := f.NewReader(testTools, Options{StreamArguments: true}).NewParser().Feed([]byte(text))
		if len(pieces) != 1 || pieces[0].Name != "write" || !strings.HasSuffix(string(pieces[0].Text), `"so far`) {
			t.Errorf("%q: got %q", text, pieces)
		}
	})
}
