package sse

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"thinkwire/internal/bytebuf"
)

// split returns each event as "name|data", and the bytes of all of them.
func split(t *testing.T, pieces ...[]byte) (events []string, raw []byte) {
	t.Helper()
	note := func(e Event) {
		raw = append(raw, e.Raw...)
		if e.Data != nil {
			events = append(events, string(e.Name)+"|"+string(e.Data))
		}
	}
	f := Framer{Limit: 1 << 20}
	for _, piece := range pieces {
		lent := bytes.Clone(piece)
		for rest := lent; len(rest) > 0; {
			e, after, err := f.Cut(rest)
			if err != nil {
				t.Fatal(err)
			}
			note(e)
			rest = after
		}
		clear(lent)
	}
	note(f.End())
	return events, raw
}

func byteByByte(input []byte) [][]byte { return slices.Collect(slices.Chunk(input, 1)) }

func TestFramer(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	for _, tc := range []struct {
		name, input string
		want        []string
	}{
		{"LF", "data: a\n\ndata: b\n\n", []string{"|a", "|b"}},
		{"CRLF", "data: a\r\n\r\ndata: b\r\ndata: c\r\n\r\n", []string{"|a", "|b\nc"}},
		{"CR", "data: a\r\rdata: b\r\r", []string{"|a", "|b"}},
		{"named", "event: ping\nid: 1\ndata: {}\n\n", []string{"ping|{}"}},
		{"comments", ": hi\n\n:\ndata:a\n\n", []string{"|a"}},
		{"one space is dropped", "data:  a\n\n", []string{"| a"}},
		{"empty lines of data", "data\ndata:\ndata: a\n\n", []string{"|\n\na"}},
		{"byte-order mark", "\uFEFFdata: a\n\n", []string{"|a"}},
		{"line separator is text", "data: a\u2028b\n\n", []string{"|a\u2028b"}},
		{"no final blank line", "data: a\n\ndata: [DONE]\n", []string{"|a", "|[DONE]"}},
		{"long", "data: " + long + "\n\ndata: a\n\n", []string{"|" + long, "|a"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			for _, pieces := range [][][]byte{{[]byte(tc.input)}, byteByByte([]byte(tc.input))} {
				got, raw := split(t, pieces...)
				if !reflect.DeepEqual(got, tc.want) || string(raw) != tc.input {
					t.Errorf("got %q from %q, want %q", got, raw, tc.want)
				}
			}
		})
	}
}

func TestFramerDoesNotWaitAfterCR(t *testing.T) {
	f := Framer{Limit: 100}
	if e, _, err := f.Cut([]byte("data: a\r\r")); err != nil || string(e.Data) != "a" {
		t.Errorf("got %q, %v", e.Data, err)
	}
}

func TestFramerRefusesAnEventAsItPassesTheLimit(t *testing.T) {
	f, piece := Framer{Limit: 100}, bytes.Repeat([]byte("x"), 50)
	for i, want := range []error{nil, nil, ErrEventTooLarge} {
		if _, _, err := f.Cut(piece); !errors.Is(err, want) {
			t.Errorf("piece %d: got %v, want %v", i, err, want)
		}
	}
}

func TestFramerLetsGoOfLargeEvents(t *testing.T) {
	f := Framer{Limit: 2 << 20}
	for _, piece := range []string{"data: " + strings.Repeat("x", 1<<20), "\n\n"} {
		if _, _, err := f.Cut([]byte(piece)); err != nil {
			t.Fatal(err)
		}
	}
	if cap(f.begun) > bytebuf.MaxKept {
		t.Errorf("the buffer is still %d bytes", cap(f.begun))
	}
}

func TestRewrittenEventKeepsItsOtherLines(t *testing.T) {
	e, _ := Cut([]byte("id: 7\r\ndata: {\"a\":[1,\r\ndata: 2]}\r\n: note\r\n\r\n"))
	root := load(t, string(e.Data))
	root.SetCount("b", 3)
	got := AppendData(e.AppendFields(nil), root)
	if want := "id: 7\n: note\ndata: {\"a\":[1, 2],\"b\":3}\n\n"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzFramer(f *testing.F) {
	f.Add([]byte("event: a\r\ndata: 1\r\ndata: 2\r\n\r\n: c\n\ndata\r\rdata: x"), uint(9))
	f.Fuzz(func(t *testing.T, input []byte, cut uint) {
		at := cut % uint(len(input)+1)
		want, _ := split(t, input)
		for _, pieces := range [][][]byte{byteByByte(input), {input[:at], input[at:]}} {
			if got, raw := split(t, pieces...); !reflect.DeepEqual(got, want) || !bytes.Equal(raw, input) {
				t.Fatalf("got %q from %q, want %q", got, raw, want)
			}
		}
	})
}
