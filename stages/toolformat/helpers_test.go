package toolformat

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
)

// A tester is a *testing.T or a *rapid.T.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A result is a reply's pieces, joined.
type result struct {
	labels  string // one digit for each byte of the input: its kind
	answer  string // Content and NoCall
	noCall  string
	cut     string
	calls   []Call
	broken  []Call // begun under StreamArguments, and not completed
	tooDeep bool
}

// parse feeds text in pieces whose sizes come from size, and checks what must hold for any input.
func parse(t tester, r *Reader, text string, natural bool, size func() int) result {
	t.Helper()
	var (
		res         result
		raw, labels []byte
		open        *Call
	)
	take := func(pieces []Piece, err error) {
		res.tooDeep = err != nil
		for _, piece := range pieces {
			switch piece.Kind {
			case CallStart:
				open = &Call{Name: piece.Name, Arguments: bytes.Clone(piece.Text)}
				continue
			case Arguments:
				open.Arguments = append(open.Arguments, piece.Text...)
				continue
			case Content:
				res.answer += string(piece.Text)
			case NoCall:
				res.answer += string(piece.Text)
				res.noCall += string(piece.Text)
			case CutCall:
				res.cut += string(piece.Text)
			}
			raw = append(raw, piece.Text...)
			labels = append(labels, bytes.Repeat([]byte{'0' + byte(piece.Kind)}, len(piece.Text))...)
			if open == nil {
				continue
			}
			complete := piece.Kind == Markup
			if piece.Kind == Content || open.Name == "" || open.Arguments[0] != '{' || json.Valid(open.Arguments) != complete {
				t.Fatalf("%q: the call %s %s is followed by a piece of kind %d", text, open.Name, open.Arguments, piece.Kind)
			}
			if complete {
				res.calls = append(res.calls, *open)
			} else {
				res.broken = append(res.broken, *open)
			}
			open = nil
		}
	}

	p := r.NewParser()
	for fed := 0; fed < len(text) && !res.tooDeep; {
		chunk := []byte(text[fed:min(len(text), fed+size())])
		take(p.Feed(chunk))
		clear(chunk) // it is only on loan
		if fed += len(chunk); len(raw)+p.Held() != fed {
			t.Fatalf("%q: of %d bytes, %d came out and %d are held", text, fed, len(raw), p.Held())
		}
	}
	if !res.tooDeep {
		take(p.End(natural))
	}
	if !res.tooDeep && (string(raw) != text || open != nil) {
		t.Fatalf("%q came out as %q, with the call %v open", text, raw, open)
	}
	res.labels = string(labels)
	return res
}

// read parses text whole, byte by byte and under seeded cuts, with arguments
// streamed and not, and returns the result on which all agree.
func read(t tester, f *Format, tools []Tool, text string, natural bool) result {
	t.Helper()
	random := rand.New(rand.NewPCG(uint64(len(text)), 1))
	var results [2]result
	for i, stream := range []bool{false, true} {
		r := f.NewReader(tools, Options{Nesting: 16, StreamArguments: stream})
		results[i] = parse(t, r, text, natural, func() int { return len(text) })
		for _, most := range []int{1, 5, 40} {
			got := parse(t, r, text, natural, func() int { return 1 + random.IntN(most) })
			if !reflect.DeepEqual(got, results[i]) {
				t.Fatalf("%s, %q, streamed %t:\ncut   %s\nwhole %s", f.Name, text, stream, got, results[i])
			}
		}
	}
	if results[1].broken = nil; !reflect.DeepEqual(results[0], results[1]) {
		t.Fatalf("%s, %q:\nheld     %s\nstreamed %s", f.Name, text, results[0], results[1])
	}
	return results[0]
}

func (r result) String() string {
	return "answer " + quote(r.answer) + ", cut " + quote(r.cut) + ", calls " + show(r.calls) + ", broken " + show(r.broken) + ", kinds " + r.labels
}

func show(calls []Call) string {
	var shown []string
	for _, c := range calls {
		shown = append(shown, c.Name+string(c.Arguments))
	}
	return strings.Join(shown, " ")
}

// sameCalls compares arguments as JSON, and numbers by their digits.
func sameCalls(got, want []Call) bool {
	decode := func(calls []Call) (values []any) {
		for _, c := range calls {
			var v any
			d := json.NewDecoder(bytes.NewReader(c.Arguments))
			d.UseNumber()
			err := d.Decode(&v)
			values = append(values, c.Name, err, v)
		}
		return values
	}
	return reflect.DeepEqual(decode(got), decode(want))
}
