package upstream

import (
	"bytes"
	"io"
	"net/http/httputil"
	"slices"
	"testing"
)

// unframe feeds wire to f in pieces of that size.
func unframe(f framing, wire []byte, size int) (body []byte, _ framing, err error) {
	for piece := range slices.Chunk(bytes.Clone(wire), size) {
		n, err := f.strip(piece)
		if body = append(body, piece[:n]...); err != nil {
			return body, f, err
		}
	}
	return body, f, nil
}

func TestFraming(t *testing.T) {
	chunked := framing{at: beforeSize}
	for _, tc := range []struct {
		name       string
		start      framing
		wire, body string
		state      string
	}{
		{"chunks", chunked, "3\r\nabc\r\nA\r\n0123456789\r\n0\r\n\r\n", "abc0123456789", "ended"},
		{"extensions and zeros", chunked, "002;a=1\r\nab\r\n1 \r\nc\r\n000;last\r\n\r\n", "abc", "ended"},
		{"trailers", chunked, "1\r\na\r\n0\r\nA: 1\r\nB: 2\r\n\r\n", "a", "ended"},
		{"bare line feeds", chunked, "1\na\n0\n\n", "a", "ended"},
		{"cut in a chunk", chunked, "5\r\nab", "ab", "open"},
		{"cut before the last line", chunked, "1\r\na\r\n0\r\n", "a", "open"},
		{"bytes after the last chunk", chunked, "0\r\n\r\nHTTP", "", "overran"},
		{"no size", chunked, "1\r\na\r\n\r\n", "a", "bad"},
		{"not chunks at all", chunked, "data: {}\n\n", "", "bad"},
		{"chunk longer than its size", chunked, "1\r\nab\r\n", "a", "bad"},
		{"size that overflows", chunked, "10000000000000001\r\na\r\n", "", "bad"},
		{"known length", framing{at: inSizedBody, left: 3}, "abc", "abc", "ended"},
		{"past the known length", framing{at: inSizedBody, left: 2}, "abc", "ab", "overran"},
		{"until the connection ends", framing{at: inUnsizedBody}, "0\r\n\r\n", "0\r\n\r\n", "open"},
	} {
		for _, size := range []int{1, 2, 7, 100} {
			body, f, err := unframe(tc.start, []byte(tc.wire), size)
			state := "open"
			switch {
			case err != nil:
				state = "bad"
			case f.overran:
				state = "overran"
			case f.at == ended:
				state = "ended"
			}
			if string(body) != tc.body || state != tc.state {
				t.Errorf("%s, in pieces of %d: got %q, %s", tc.name, size, body, state)
			}
		}
	}
}

// FuzzFraming checks that cuts do not matter, and that what net/http reads is read alike.
func FuzzFraming(f *testing.F) {
	f.Add([]byte("3;x\r\nabc\r\na\r\n0123456789\r\n0\r\nA: 1\r\n\r\n"), uint8(3))
	f.Fuzz(func(t *testing.T, wire []byte, size uint8) {
		body, end, err := unframe(framing{at: beforeSize}, wire, len(wire)+1)
		cutBody, cutEnd, cutErr := unframe(framing{at: beforeSize}, wire, int(size)+1)
		if !bytes.Equal(body, cutBody) || end != cutEnd || (err == nil) != (cutErr == nil) {
			t.Fatalf("whole: %q, %v, %v; cut: %q, %v, %v", body, end, err, cutBody, cutEnd, cutErr)
		}
		want, wantErr := io.ReadAll(httputil.NewChunkedReader(bytes.NewReader(wire)))
		if wantErr == nil && (err != nil || !bytes.Equal(body, want)) {
			t.Fatalf("got %q, %v; net/http reads %q", body, err, want)
		}
	})
}
