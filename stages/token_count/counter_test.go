package tokencount

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"unicode"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

// shows says what a backend shows of its tokens.
type shows uint8

const (
	onlyText shows = iota
	totals         // running ones
	ids
	logprobs // ids that come with their text, and so only from logprobs
)

// A reply is what the counter gets. Its script has a character for each token, with "|"
// between chunks and "&" between choices:
//
//	a é _  reasoning, of which _ is a space     < >  markers
//	4      answer                               @    a call that the backend parsed
//	$      the end token, which has no text     *    reasoning without text
//
// These are no tokens: "?" makes the next one a guess, "~" has the chunk retract,
// "," leaves it unaligned, and "!" gives it and those after it the reply's doubt.
// A choice ends with Stop if its last token is "$" or "." stands for an unseen one,
// with StopString after "/", and otherwise with Length.
type reply struct {
	script     string
	shows      shows
	doubt      stages.Doubt
	completion int
	own        *int // the backend's count of reasoning
	apart      bool

	source                         string
	backend                        fakeBackend
	stops                          []string
	whole, unsplit, parsed, opened bool
	backendHides                   bool
}

func (r *reply) chunks() (all []stages.Chunk) {
	for choice, script := range strings.Split(r.script, "&") {
		var doubt stages.Doubt
		var inside, guess bool
		for text := range strings.SplitSeq(script, "|") {
			c := stages.Chunk{Choice: choice, Retracts: strings.Contains(text, "~")}
			c.Aligned = r.shows != onlyText && !strings.Contains(text, ",")
			for _, char := range text {
				switch char {
				case '?':
					guess = true
				case '!':
					doubt = r.doubt
				case '~', ',', '.', '/':
				case '$':
					r.addToken(&c, stages.Token{Kind: stages.Marker})
				default:
					span := spanOf(char)
					addSpan(&c, span)
					r.addToken(&c, stages.Token{Kind: span.Kind, Guess: guess})
					inside, guess = span.Kind == stages.Reasoning || char == '<', false
				}
			}
			if c.Doubt = doubt; r.shows == totals {
				c.Usage = &stages.Usage{Completion: r.completion, Reasoning: stages.Unknown}
			}
			all = append(all, c)
		}
		finishes := map[byte]stages.Finish{'$': stages.Stop, '.': stages.Stop, '/': stages.StopString}
		last := &all[len(all)-1]
		last.Finish, last.Inside = cmp.Or(finishes[script[len(script)-1]], stages.Length), inside
	}
	return all
}

func spanOf(char rune) stages.Span {
	switch {
	case char == '<', char == '>':
		return stages.Span{Kind: stages.Marker, Text: []byte{byte(char)}}
	case char == '@':
		return stages.Span{Kind: stages.Call}
	case char == '*':
		return stages.Span{Kind: stages.Reasoning}
	case char == '_':
		return stages.Span{Kind: stages.Reasoning, Text: []byte(" ")}
	case unicode.IsDigit(char):
		return stages.Span{Text: []byte{byte(char)}}
	}
	return stages.Span{Kind: stages.Reasoning, Text: []byte(string(char))}
}

func addSpan(c *stages.Chunk, s stages.Span) {
	if last := len(c.Spans) - 1; last >= 0 && c.Spans[last].Kind == s.Kind {
		c.Spans[last].Text = append(c.Spans[last].Text, s.Text...)
	} else if len(s.Text) > 0 || s.Kind == stages.Call {
		c.Spans = append(c.Spans, s)
	}
}

func (r *reply) addToken(c *stages.Chunk, t stages.Token) {
	switch r.shows {
	case onlyText:
		return
	case totals:
		t.ID = stages.Unknown
	case logprobs:
		t.Text = []byte("x")
	}
	c.Tokens = append(c.Tokens, t)
}

func (r *reply) start(t *testing.T) (stages.Filter, *stages.Trace) {
	t.Helper()
	request := &stages.Request{Backend: r.backend, Send: stages.Params{Stop: r.stops}, Trace: &stages.Trace{SplitBy: "proxy"}}
	request.Trace.Start.Inside = r.opened
	if !r.whole {
		request.Send.Extras = stages.Stream
	}
	if !r.unsplit {
		request.Format = format.Lookup("qwen3")
	}
	if r.parsed {
		request.Trace.SplitBy = "backend"
	}
	if r.backendHides {
		request.Asked.Hiding = stages.Hidden
	}
	s := &stage{Source: cmp.Or(r.source, auto)}
	if err := s.Init(nil); err != nil {
		t.Fatal(err)
	}
	return s.Filter(request), request.Trace
}

// checkCounts compares each reply's count, written as "reasoning/completion source doubt".
func checkCounts(t *testing.T, cases map[string]countCase) {
	t.Helper()
	for name, tc := range cases {
		filter, trace := tc.reply.start(t)
		for _, chunk := range tc.reply.chunks() {
			filter(&chunk)
		}
		u := stages.Usage{Completion: tc.reply.completion, Reasoning: *cmp.Or(tc.reply.own, new(stages.Unknown)), Apart: tc.reply.apart}
		filter(&stages.Chunk{Choice: stages.Totals, Usage: &u})
		if got := strings.TrimSpace(fmt.Sprintf("%d/%d %s %s", u.Reasoning, u.Generated(), trace.Source, u.Doubt)); got != tc.want || !u.Counted {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

type countCase struct {
	reply reply
	want  string
}

var (
	exact     = fakeBackend{features: stages.ExactCount}
	withholds = fakeBackend{features: stages.Withholds}
	tokenizes = fakeBackend{features: stages.Tokenizer}
)

func TestWhichSourceWins(t *testing.T) {
	const guessed = stages.StartGuessed
	checkCounts(t, map[string]countCase{
		"exact labels over the backend":     {reply{script: "ab>4$", shows: ids, completion: 5, own: new(3), backend: exact, parsed: true}, "2/5 ids"},
		"the backend over doubtful labels":  {reply{script: "a?b>4$", shows: ids, completion: 5, own: new(3)}, "3/5 backend backend_inexact"},
		"but not with 0":                    {reply{script: "!4$", doubt: guessed, shows: ids, completion: 2, own: new(0)}, "0/2 ids start_guessed"},
		"the first of doubtful sources":     {reply{script: "!ab>4$", doubt: guessed, shows: ids, completion: 5, backend: fakeBackend{features: stages.Tokenizer, spellsCloser: true}}, "2/5 ids start_guessed"},
		"a backend that counts apart":       {reply{script: "4$", shows: ids, completion: 2, own: new(7), apart: true, backend: withholds}, "7/9 backend"},
		"even where it shows the reasoning": {reply{script: "a>4$", shows: ids, completion: 4, own: new(7), apart: true}, "7/11 backend backend_inexact"},
		"unless the source is another":      {reply{script: "a>4$", shows: ids, completion: 4, own: new(7), apart: true, source: fromIDs}, "1/4 ids"},
		"a backend that withholds":          {reply{script: "4$", shows: totals, completion: 5, own: new(3), backend: withholds}, "3/5 backend"},
		"one that was left to hide":         {reply{script: "4$", shows: totals, completion: 5, own: new(3), backendHides: true}, "3/5 backend"},
		"one that withheld nothing":         {reply{script: "a>4$", shows: ids, completion: 4, own: new(3), backend: fakeBackend{features: stages.Withholds | stages.ExactCount}, parsed: true}, "1/4 ids"},
		"one that never withholds":          {reply{script: "4$", shows: ids, completion: 2, own: new(1)}, "0/2 ids"},
		"a count above the total":           {reply{script: "a>4$", completion: 4, own: new(9), backend: exact, parsed: true}, "4/4 backend tokens_missing"},
		"no splitter":                       {reply{script: "4$", shows: ids, completion: 2, unsplit: true, backend: tokenizes}, "0/2 ids not_split"},
		"no splitter, but a parser":         {reply{script: "a>4$", shows: ids, completion: 4, unsplit: true}, "1/4 ids"},
		"a retraction":                      {reply{script: "a|b|~44$", shows: ids, completion: 3}, "0/3 ids"},
		"the worse of two doubts":           {reply{script: "!a>4$&?a>4$", doubt: guessed, shows: ids, completion: 8}, "2/8 ids start_guessed"},
		"a doubt that explains a guess":     {reply{script: "!?a>4$", doubt: guessed, shows: ids, completion: 4}, "1/4 ids start_guessed"},
	})
}

func TestRunningTotals(t *testing.T) {
	for name, tc := range map[string]struct {
		reply     reply
		own, want int
		doubt     stages.Doubt
	}{
		"single tokens":                {reply{script: "a|b|>44", shows: totals}, 0, 2, ""},
		"several with ids":             {reply{script: "ab", shows: ids}, 0, 2, ""},
		"several without":              {reply{script: "ab|/", shows: totals}, 0, 2, stages.BoundaryUnplaced},
		"a guess":                      {reply{script: "?a", shows: ids}, 0, 1, stages.BoundaryUnplaced},
		"more than the total":          {reply{script: "abcdefghijk", shows: ids}, 0, 9, ""},
		"a count of what is withheld":  {reply{script: "4", shows: ids, backend: withholds}, 5, 5, ""},
		"a count of what is shown":     {reply{script: "a", shows: ids, backend: withholds}, 5, 1, ""},
		"no count of what is withheld": {reply{script: "4", shows: ids, backend: withholds}, stages.Unknown, 0, ""},
		"a count of nothing":           {reply{script: "4", shows: ids}, 5, 0, ""},
	} {
		filter, _ := tc.reply.start(t)
		var u stages.Usage
		for _, chunk := range tc.reply.chunks() {
			u, chunk.Usage = stages.Usage{Completion: 9, Reasoning: tc.own}, &u
			filter(&chunk)
		}
		if u.Reasoning != tc.want || u.Doubt != tc.doubt {
			t.Errorf("%s: got %d and %q, want %d and %q", name, u.Reasoning, u.Doubt, tc.want, tc.doubt)
		}
	}
}

func TestTotalsAreRunningOnlyIfEveryChoiceHasThem(t *testing.T) {
	c := counter{choices: []tally{{}, {runningUsage: true}}}
	if all, _ := c.sum(); all.runningUsage {
		t.Error("one choice's totals were taken for those of both")
	}
}
