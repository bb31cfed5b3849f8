package reasoningsplit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

// A fakeBackend says what a case has it say.
type fakeBackend struct {
	stages.Backend
	format, from string
	start        stages.Start
	verified     func(stages.Belief, stages.Sighting) stages.Belief // nil if look-ups fail
	features     stages.Feature
	parser       bool
	spelled      bool // the markers are several tokens each
	opening      stages.Opening

	log []string
}

func (fake *fakeBackend) Format() (*format.Format, string) {
	return format.Lookup(cmp.Or(fake.format, "qwen3")), cmp.Or(fake.from, format.FromTemplate)
}
func (fake *fakeBackend) Start(*format.Format, []int32) stages.Start { return fake.start }
func (fake *fakeBackend) Has(f stages.Feature) bool                  { return fake.features&f != 0 }
func (fake *fakeBackend) HasParser() bool                            { return fake.parser }
func (fake *fakeBackend) Opening(*format.Format) stages.Opening      { return fake.opening }
func (fake *fakeBackend) SawStart(inside bool) {
	fake.log = append(fake.log, fmt.Sprint("inside=", inside))
}
func (*fakeBackend) SawParser()                        {}
func (*fakeBackend) Notice(string)                     {}
func (*fakeBackend) Tokenize(string) ([]int32, bool)   { return nil, false }
func (*fakeBackend) Detokenize([]int32) (string, bool) { return "", false }

func (fake *fakeBackend) Vocabulary(text string) ([]int32, bool) {
	f, _ := fake.Format()
	if id := slices.Index(slices.Concat(f.Open[:1], f.Close[:1]), text); id >= 0 && !fake.spelled {
		return []int32{int32(id)}, true
	}
	return []int32{1, 8}, true
}

func (fake *fakeBackend) Verify(b stages.Belief, seen stages.Sighting) stages.Belief {
	if fake.log = append(fake.log, map[bool]string{false: "verify", true: "verify-markers"}[seen.Bracketed]); fake.verified == nil {
		return b
	}
	return fake.verified(b, seen)
}

func agrees(b stages.Belief, _ stages.Sighting) stages.Belief {
	b.FormatEvidence, b.Start.Evidence = max(b.FormatEvidence, stages.Confirmed), max(b.Start.Evidence, stages.Confirmed)
	return b
}

func disagrees(b stages.Belief, seen stages.Sighting) stages.Belief {
	b.Start.Inside = !b.Start.Inside
	return agrees(b, seen)
}

// chunkOf reads "text", with "^" before reasoning, "#" before each id, and the words call, prompt and tail.
func chunkOf(spec string) stages.Chunk {
	var c stages.Chunk
	text, ids, _ := strings.Cut(spec, "#")
	for id := range strings.FieldsFuncSeq(ids, func(r rune) bool { return r == '#' }) {
		c.Tokens = append(c.Tokens, stages.Token{ID: int32(id[0] - '0')})
	}
	switch prompt, isPrompt := strings.CutPrefix(text, "prompt:"); {
	case isPrompt:
		c.PromptText = []byte(prompt)
	case text == "tail":
		c.PromptTail = []int32{7}
	case text == "call":
		c.Spans = []stages.Span{{Kind: stages.Call}}
	case strings.HasPrefix(text, "^"):
		c.Spans = []stages.Span{{Kind: stages.Reasoning, Text: []byte(text[1:])}}
	case text != "":
		c.Spans = []stages.Span{{Text: []byte(text)}}
	}
	return c
}

// show writes what a chunk lets through, "!" if it retracts, and "+" if text is held.
func show(c *stages.Chunk) (out string) {
	if c.Retracts {
		out = "!"
	}
	last := stages.Marker
	for _, s := range c.Spans {
		if s.Hidden || s.Kind == stages.Marker {
			continue
		}
		if s.Kind != last {
			out += [...]string{stages.Answer: "A:", stages.Reasoning: "R:", stages.Call: "C", stages.Draft: "D:"}[s.Kind]
		}
		out, last = out+strings.ReplaceAll(string(s.Text), long, "…"), s.Kind
	}
	if c.Held > 0 {
		out += "+"
	}
	return out
}

var long = strings.Repeat("x", verifyAfterBytes+1)

func TestDetector(t *testing.T) {
	const (
		hide, shown          = stages.Hidden, stages.Shown
		stop, length, paused = stages.Stop, stages.Length, stages.Pause
		strips               = stages.StripsSpecial
	)
	var (
		guessedIn = stages.Start{Inside: true, From: stages.StartFromGuess}
		learnedIn = stages.Start{Inside: true, From: stages.StartFromEarlierReply}
		out       = stages.Start{From: stages.StartFromRendered, Evidence: stages.LookedUp}
		in        = stages.Start{Inside: true, From: stages.StartFromRendered, Evidence: stages.LookedUp}
		idsIn     = stages.Start{Inside: true, From: stages.StartFromPromptIDs, Evidence: stages.Confirmed}
		idsOut    = stages.Start{From: stages.StartFromPromptIDs, Evidence: stages.Confirmed}
		said      = stages.Start{From: stages.StartFromMessage, Evidence: stages.Confirmed}
		saidIn    = stages.Start{Inside: true, From: stages.StartFromMessage, Evidence: stages.Confirmed}
		half      = func(b stages.Belief, _ stages.Sighting) stages.Belief { b.Start.Evidence = stages.Confirmed; return b }
		otherHalf = func(b stages.Belief, _ stages.Sighting) stages.Belief { b.FormatEvidence = stages.Confirmed; return b }
	)
	for name, tc := range map[string]struct {
		backend fakeBackend
		options string // start, json, stops or special
		hiding  stages.Hiding
		chunks  string // between bars; the last has the finish
		finish  stages.Finish
		want    string // what each lets through; the last doubt; what was withheld, asked and learned
	}{
		"a spelled closer that a parser took": {fakeBackend{start: idsIn}, "", shown, "\n#7#8#9|4#7|#2", stop, "|A:\n4| ; start_guessed ; "},
		"that, in one step":                   {fakeBackend{start: idsIn, parser: true}, "", shown, "4#7#8#9#7#2", stop, "A:4 ; start_guessed ; "},
		"a word that ends like it":            {fakeBackend{start: idsIn, parser: true}, "", hide, "Link#7#8|#2", length, "R:Link+| ;  ; verify"},
		"ids ahead of such a word":            {fakeBackend{start: idsIn}, "", shown, "#7#8|Link#7|#2", length, "|R:Link| ;  ; "},
		"a look-up that agrees":               {fakeBackend{start: out, verified: agrees}, "", hide, "4|", stop, "A:4| ;  ; verify"},
		"one that fails":                      {fakeBackend{start: out}, "", hide, "4|", stop, "R:4+|!A:4 ; start_guessed ; verify"},
		"one that disagrees":                  {fakeBackend{start: out, verified: disagrees}, "", hide, "a|", stop, "R:a+| ;  ; verify"},
		"a start without its format":          {fakeBackend{start: out, verified: half}, "", hide, "a|", length, "R:a+|! ; format_unconfirmed ; withheld verify"},
		"a closer needs no look-up":           {fakeBackend{start: in}, "", hide, "a|</think>|4|", stop, "R:a+||A:4| ;  ; "},
		"nor does it in a whole reply":        {fakeBackend{start: in}, "", hide, "a </think>4", stop, "R:a A:4 ;  ; "},
		"a proven start and a quotation":      {fakeBackend{start: out, verified: agrees}, "", hide, "a</think>4", stop, "A:a</think>4 ;  ; verify"},
		"another closer, proven inside":       {fakeBackend{start: in, verified: agrees}, "", hide, "a[/THINK]b", stop, "R:a[/THINK]b ;  ; verify"},
		"that, with the start declared":       {fakeBackend{from: format.FromDefault}, "inside", hide, "a[/THINK]4", stop, "R:aA:4 ;  ; verify"},
		"that, in prose":                      {fakeBackend{from: format.FromDefault}, "inside", hide, "aHere is my response:4", stop, "R:aA:4 ;  ; verify"},
		"a quoted closer, hiding":             {fakeBackend{start: guessedIn}, "", hide, "a `</think>4", stop, "R:a `A:4 ; start_guessed ; verify"},
		"an angle bracket":                    {fakeBackend{start: out, verified: agrees}, "", hide, "<p>|", stop, "A:<p>| ;  ; verify-markers"},
		"a square one":                        {fakeBackend{start: out, verified: agrees}, "", hide, "[1]|", stop, "A:[1]| ;  ; verify-markers"},
		"one that does not hide":              {fakeBackend{start: out, verified: agrees}, "", shown, "[1]|", stop, "A:[1]| ;  ; verify"},
		"half an opener at the end":           {fakeBackend{start: out, verified: agrees}, "", shown, "<th|", stop, "+|A:<th ;  ; verify"},
		"half an opener, then a call":         {fakeBackend{start: out, verified: agrees}, "", shown, "<th|call|", stop, "+|A:<thC| ;  ; verify"},
		"the prompt's ids have a marker":      {fakeBackend{start: idsOut}, "", hide, "4|", stop, "A:4| ;  ; "},
		"a message leaves a block open":       {fakeBackend{start: saidIn}, "", hide, "a|", stop, "R:a| ;  ; "},
		"it proves no format if not":          {fakeBackend{start: said}, "", hide, "4|", length, "R:4+|! ; format_unconfirmed ; withheld verify"},
		"the config outranks a prompt":        {fakeBackend{from: format.FromConfig}, "outside", shown, "prompt:<think>|4|", stop, "|A:4| ;  ; "},

		"ids that may be another model's": {fakeBackend{start: in}, "", hide, "tail|a#9|#1|b#9|", length, "|R:a+|+|R:b+| ; start_guessed ; withheld verify verify"},
		"ids of an unproven format":       {fakeBackend{start: in, verified: half}, "", hide, "tail|a#9|#1|b#9|", length, "|R:a+|+|R:b+| ; format_unconfirmed ; withheld verify verify"},
		"ids of an unproven start":        {fakeBackend{start: in, verified: otherHalf}, "", hide, "tail|a#9|#1|b#9|", length, "|R:a+|+|R:b+| ; start_guessed ; withheld verify verify"},
		"ids that are this model's":       {fakeBackend{start: in, verified: agrees}, "", hide, "tail|a#9|#1|4#9|", stop, "|R:a+||A:4| ;  ; verify"},
		"ids that the prompt bears out":   {fakeBackend{start: idsIn}, "", hide, "tail|a#9|#1|4#9|", stop, "|R:a||A:4| ;  ; "},
		"ids when not hiding":             {fakeBackend{start: in}, "", shown, "tail|a#9|#1|4#9|", stop, "|R:a||A:4| ;  ; "},

		"a long thought is verified":      {fakeBackend{start: in, verified: agrees}, "", hide, long + "|" + long + "|", length, "R:…+|R:…| ;  ; verify"},
		"and kept if that fails":          {fakeBackend{start: in}, "", hide, "a|" + long + "|", stop, "R:a+|R:…+|!A:a… ; start_guessed ; verify"},
		"or if it disagrees":              {fakeBackend{start: in, verified: disagrees}, "", hide, "a|" + long + "|", stop, "R:a+|R:…+|!A:a… ;  ; verify"},
		"or if it may be a bare answer":   {fakeBackend{start: in, verified: agrees, parser: true}, "", hide, "a|" + long + "|", stop, "R:a+|R:…+|!A:a… ; start_guessed ; verify"},
		"a very long one stays held":      {fakeBackend{start: in}, "", hide, "a|" + strings.Repeat(long, 65) + "|", stop, "R:a+|R:" + strings.Repeat("…", 65) + "+|!A:a" + strings.Repeat("…", 65) + " ; start_guessed ; verify"},
		"unless it is shown":              {fakeBackend{start: in}, "", shown, "a|" + strings.Repeat(long, 65) + "|", stop, "R:a|R:" + strings.Repeat("…", 65) + "| ; start_guessed ; verify"},
		"a parser's bare answer":          {fakeBackend{start: idsIn, parser: true}, "", hide, "4|", stop, "R:4+|!A:4 ; start_guessed ; verify"},
		"a cut one may be a thought":      {fakeBackend{start: idsIn, parser: true}, "", hide, "a|", length, "R:a+| ;  ; verify"},
		"with ids it would have a closer": {fakeBackend{start: idsIn, parser: true}, "", hide, "a#9|", stop, "R:a+| ; boundary_unplaced ; verify"},
		"a parser, and a start outside":   {fakeBackend{start: out, verified: agrees, parser: true}, "", hide, "4", stop, "A:4 ;  ; verify"},
		"a field after held text":         {fakeBackend{}, "", hide, "a|^b|", stop, "R:a+|R:b| ;  ; withheld verify"},
		"a field after shown text":        {fakeBackend{start: guessedIn}, "", shown, "a|^b|", stop, "R:a|R:b| ;  ; "},
		"a field first":                   {fakeBackend{}, "", hide, "^a|4|", stop, "R:a|A:4| ;  ; "},
		"a field after an answer":         {fakeBackend{}, "", shown, "4|^a|", stop, "A:4|R:a| ;  ; "},
		"a pause":                         {fakeBackend{}, "", hide, "a|", paused, "R:a+| ;  ; verify"},
		"a constraint's first byte":       {fakeBackend{start: guessedIn}, "json", shown, "{}|", stop, "A:{}| ; start_guessed ; "},

		"markers that were removed":        {fakeBackend{format: "mistral", start: idsOut, features: strips}, "", hide, "a|", stop, "R:a+|! ; markers_stripped ; withheld verify"},
		"that, after an open prompt":       {fakeBackend{format: "mistral", start: idsIn, features: strips, opening: stages.CannotOpen}, "", hide, "a|", stop, "R:a+| ; markers_stripped ; withheld verify"},
		"that, when not hiding":            {fakeBackend{format: "mistral", features: strips}, "", shown, "4", stop, "A:4 ; start_guessed ; verify inside=false"},
		"a server that keeps them":         {fakeBackend{format: "mistral", start: idsOut}, "", hide, "4|", stop, "A:4| ; markers_stripped ; verify"},
		"a client that asked for them":     {fakeBackend{format: "mistral", start: idsOut, features: strips}, "special", hide, "4|", stop, "A:4| ;  ; "},
		"a name that suggests them":        {fakeBackend{format: "mistral", from: format.FromName, features: strips}, "", hide, "4", stop, "A:4 ; start_guessed ; verify inside=false"},
		"ids that would show them":         {fakeBackend{format: "mistral", start: idsOut, features: strips}, "", hide, "#9|4|", stop, "|A:4| ; markers_stripped ; verify"},
		"ids that do":                      {fakeBackend{format: "mistral", start: idsOut, features: strips}, "", hide, "4#9#1#9", stop, "A:4 ; markers_stripped ; verify"},
		"ids that could not":               {fakeBackend{format: "mistral", start: idsOut, features: strips, spelled: true}, "", hide, "a#9", stop, " ; markers_stripped ; withheld verify"},
		"doubtful ids with a closer":       {fakeBackend{format: "mistral", start: out, features: strips}, "", hide, "tail|a#9#1#9", stop, "| ; start_guessed ; withheld verify verify"},
		"doubtful ids without one":         {fakeBackend{format: "mistral", start: out, features: strips}, "", hide, "tail|4#9#9", stop, "|A:4 ; start_guessed ; verify verify"},
		"a cut thought, by the table":      {fakeBackend{from: format.FromConfig, start: guessedIn}, "", shown, "a|", length, "R:a| ; start_guessed ; verify"},
		"by earlier replies":               {fakeBackend{from: format.FromName, start: learnedIn}, "", shown, "a|", length, "R:a| ; start_guessed ; verify"},
		"by a name":                        {fakeBackend{from: format.FromName, start: guessedIn}, "", shown, "a|", length, "R:a|!A:a ; start_guessed ; verify"},
		"an end that may be a stop string": {fakeBackend{from: format.FromConfig, start: guessedIn}, "stops", shown, "4|", stop, "R:4|!A:4 ; start_guessed ; verify"},

		"a closer teaches":               {fakeBackend{}, "", shown, "a|</think>4|", length, "A:a|A:</think>4| ; start_guessed ; verify inside=true"},
		"nobody waits for a whole reply": {fakeBackend{}, "whole", shown, "a|</think>4|", length, "+|+|R:aA:4 ;  ; verify inside=true"},
		"so does a natural end":          {fakeBackend{}, "", shown, "4|", stop, "A:4| ; start_guessed ; verify inside=false"},
		"a cut does not":                 {fakeBackend{}, "", shown, "4|", length, "A:4| ; start_guessed ; verify"},
		"nor does a forced reply":        {fakeBackend{}, "json", shown, "{}", stop, "A:{} ; start_guessed ; verify"},
		"unless it had a closer":         {fakeBackend{}, "json", shown, "a</think>{}", stop, "R:aA:{} ;  ; verify inside=true"},
	} {
		s := Spec.New().(*stage)
		r := &stages.Request{Backend: &tc.backend, Trace: new(stages.Trace), Asked: stages.Params{Extras: stages.Stream}}
		switch tc.options {
		case "inside", "outside":
			s.Start = tc.options
		case "json":
			r.Send.Constraint = stages.Constraint{Kind: stages.JSONObject, Unproven: true}
		case "whole":
			r.Asked.Extras = 0
		case "stops":
			r.Send.Stop = []string{"END"}
		}
		if err := s.Prepare(r); err != nil {
			t.Fatal(err)
		}
		if r.Send.Hiding, r.Send.Extras = tc.hiding, 0; tc.options == "special" {
			r.Asked.Extras |= stages.Special
		}
		filter, specs := s.Filter(r), strings.Split(tc.chunks, "|")
		var passed []string
		var chunk stages.Chunk
		for i, spec := range specs {
			if chunk = chunkOf(spec); i == len(specs)-1 {
				chunk.Finish = tc.finish
			}
			filter(&chunk)
			passed = append(passed, show(&chunk))
		}
		log := tc.backend.log
		if r.Trace.Withheld {
			log = append([]string{"withheld"}, log...)
		}
		if got := fmt.Sprintf("%s ; %s ; %s", strings.Join(passed, "|"), chunk.Doubt, strings.Join(log, " ")); got != tc.want {
			t.Errorf("%s:\ngot  %q\nwant %q", name, got, tc.want)
		}
	}
}
