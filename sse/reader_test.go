package sse

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
)

// readAll returns each event as "name|data", and the bytes of all of them.
func readAll(t *testing.T, src io.Reader) (events []string, raw []byte) {
	t.Helper()
	r := NewReader(src, 1<<20)
	for {
		e, err := r.Next()
		if errors.Is(err, io.EOF) {
			return events, raw
		} else if err != nil {
			t.Fatal(err)
		}
		raw = append(raw, e.Raw...)
		if e.Data != nil {
			events = append(events, string(e.Name)+"|"+string(e.Data))
		}
	}
}

func TestReader(t *testing.T) {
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
		{"larger than the buffer", "data: " + long + "\n\ndata: a\n\n", []string{"|" + long, "|a"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			for _, src := range []io.Reader{strings.NewReader(tc.input), iotest.OneByteReader(strings.NewReader(tc.input))} {
				got, raw := readAll(t, src)
				if !reflect.DeepEqual(got, tc.want) || string(raw) != tc.input {
					t.Errorf("got %q from %q, want %q", got, raw, tc.want)
				}
			}
		})
	}
}

func TestReaderDoesNotWaitAfterCR(t *testing.T) {
	src := io.MultiReader(strings.NewReader("data: a\r\r"), iotest.ErrReader(io.ErrClosedPipe))
	if e, err := NewReader(src, 100).Next(); err != nil || string(e.Data) != "a" {
		t.Errorf("got %q, %v", e.Data, err)
	}
}

func TestReaderErrors(t *testing.T) {
	if _, err := NewReader(strings.NewReader(strings.Repeat("x", 5000)), 100).Next(); !errors.Is(err, ErrEventTooLarge) {
		t.Errorf("long event: %v", err)
	}
	broken := io.MultiReader(strings.NewReader("data: a"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, err := NewReader(broken, 100).Next(); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("broken input: %v", err)
	}
}

func TestReaderLetsGoOfLargeEvents(t *testing.T) {
	first := strings.NewReader("data: " + strings.Repeat("x", 1<<20) + "\n\n")
	r := NewReader(io.MultiReader(first, strings.NewReader("data: a\n\n")), 2<<20)
	for range 2 {
		if _, err := r.Next(); err != nil {
			t.Fatal(err)
		}
	}
	if cap(r.buf) > keptBuffer {
		t.Errorf("the buffer is still %d bytes", cap(r.buf))
	}
}

func TestRewrittenEventKeepsItsOtherLines(t *testing.T) {
	e, err := NewReader(strings.NewReader("id: 7\r\ndata: {\"a\":[1,\r\ndata: 2]}\r\n: note\r\n\r\n"), 100).Next()
	if err != nil {
		t.Fatal(err)
	}
	root := load(t, string(e.Data))
	root.SetCount("b", 3)
	got := AppendData(e.AppendFields(nil), root)
	if want := "id: 7\n: note\ndata: {\"a\":[1, 2],\"b\":3}\n\n"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzReader(f *testing.F) {
	f.Add([]byte("event: a\r\ndata: 1\r\ndata: 2\r\n\r\n: c\n\ndata\r\rdata: x"), uint(9))
	f.Fuzz(func(t *testing.T, input []byte, cut uint) {
		at := cut % uint(len(input)+1)
		want, _ := readAll(t, bytes.NewReader(input))
		for _, src := range []io.Reader{
			iotest.OneByteReader(bytes.NewReader(input)),
			io.MultiReader(bytes.NewReader(input[:at]), bytes.NewReader(input[at:])),
		} {
			if got, raw := readAll(t, src); !reflect.DeepEqual(got, want) || !bytes.Equal(raw, input) {
				t.Fatalf("got %q from %q, want %q", got, raw, want)
			}
		}
	})
}
