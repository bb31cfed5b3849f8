package toolformat

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// The call that Detect looks for: SampleTool with the string SampleValue for
// SampleKey, under the id SampleID.
const (
	SampleTool  = "thinkwire_sample_tool"
	SampleKey   = "sample_key"
	SampleValue = "thinkwire sample value"
	SampleID    = "call00001"
)

var sampleCall = Call{Name: SampleTool, Arguments: []byte(`{"` + SampleKey + `": "` + SampleValue + `"}`)}

// sampleReach is how far from its value the sample's markup may begin and end.
const sampleReach = 512

// callTag matches a tag that announces a call, at the end of the text.
var callTag = regexp.MustCompile(`(?i)[<\[][^<>\[\]\s]*(tool|call|function|action)[^<>\[\]\s]*[>\]]\s*$`)

// A reading is how well a format accounts for the sample.
type reading struct {
	markup int // its bytes, without whitespace
	fit    fit
	rank   int // of the syntax among the format's, the usual one first
}

// A fit says how the text compares with what the format would write.
type fit int

const (
	looseFit fit = iota
	fitButForSpace
	exactFit
)

func (r reading) beats(other reading) bool {
	return slices.Compare([]int{r.markup, int(r.fit), -r.rank}, []int{other.markup, int(other.fit), -other.rank}) > 0
}

// Detect returns the format in which a rendered conversation has the sample
// call, or nil if no format reads that call back. Of several, it takes the one
// that accounts for the most markup. If the tags have a checkpoint's suffix, it
// returns a copy of the format that writes them so.
func Detect(rendering string) *Format {
	at := strings.Index(rendering, SampleValue)
	if at < 0 {
		return nil
	}
	// The system prompt's instructions may leave calls and fences open, so
	// reading starts afresh at each marker near the value.
	from := max(0, at-sampleReach)
	text := rendering[from:min(len(rendering), at+sampleReach)]

	var found *Format
	var best reading
	for _, f := range table() {
		for start := range at - from {
			if !f.grammar.markers.Begins(text[start]) {
				continue
			}
			if spelled, r := f.readSample(text[:start], text[start:]); r.beats(best) {
				found, best = spelled, r
			}
		}
	}
	return found
}

// readSample reads the sample call at the very start of text. It returns f as
// it is spelled there, and the zero reading if the call is not there.
func (f *Format) readSample(before, text string) (*Format, reading) {
	var head captures
	s, o := f.grammar.matchStart(&cursor{text: []byte(text), ending: naturalEnd}, beforeAnswer, &head)
	if o != matched || s == nil {
		return f, reading{}
	}
	if len(head.suffix) > 0 {
		suffixed := *f
		suffixed.suffix = string(head.suffix)
		f = &suffixed
	}

	r := reading{markup: len(withoutSpace(f.sampleMarkup(text))), rank: slices.Index(f.grammar.syntaxes, s)}
	switch usual := f.Render(sampleCall); {
	case strings.HasPrefix(text, strings.TrimSpace(usual)):
		r.fit = exactFit
	case s.values == paddedValues && !strings.Contains(text, "\n"+SampleValue): // that space would be taken from values
	case strings.HasPrefix(withoutSpace(text), withoutSpace(usual)):
		r.fit = fitButForSpace
	}
	// A call without an opener may be the inside of a format that is not in the table.
	if r.markup == 0 || s.unsure && (r.fit == looseFit && s.body != pythonBody || callTag.MatchString(before)) {
		return f, reading{}
	}
	return f, r
}

// sampleMarkup returns the markup that text begins with, if it holds the sample call.
func (f *Format) sampleMarkup(text string) string {
	p := f.NewReader([]Tool{{Name: SampleTool}}, Options{}).NewParser()
	p.text = []byte(text)
	pieces, err := p.End(true)
	if err != nil || len(pieces) == 0 || !f.isSample(pieces[0]) {
		return ""
	}
	size := 0
	for _, piece := range pieces[1:] {
		if piece.Kind != Markup {
			break
		}
		size += len(piece.Text)
	}
	return text[:size]
}

func (f *Format) isSample(p Piece) bool {
	// Where the id holds the name, the template prints the id alone.
	named := p.Name == SampleTool || f.IDs == PositionalID && p.Name == SampleID
	return p.Kind == CallStart && named && gjson.GetBytes(p.Text, SampleKey).Str == SampleValue
}

func withoutSpace(text string) string { return strings.Join(strings.Fields(text), "") }
