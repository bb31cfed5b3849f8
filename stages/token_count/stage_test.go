package tokencount

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

// A fakeBackend has a token for each character, and one for each marker.
type fakeBackend struct {
	stages.Backend
	features     stages.Feature
	spellsCloser bool   // in several tokens
	failsOn      string // a text that it cannot tokenize
}

func (b fakeBackend) Has(f stages.Feature) bool { return b.features&f != 0 }

func (b fakeBackend) Tokenize(text string) ([]int32, bool) {
	return []rune(text), text != b.failsOn
}

func (b fakeBackend) Vocabulary(text string) ([]int32, bool) {
	if b.spellsCloser {
		return []rune(text), true
	}
	return []int32{1}, true
}

func TestInitNamesTheBadOption(t *testing.T) {
	for key, s := range map[string]*stage{
		"source":    {Source: "guess"},
		"tokenizer": {Source: auto, Tokenizer: filepath.Join(t.TempDir(), "missing.json")},
	} {
		if err, ok := errors.AsType[*stages.OptionError](s.Init(nil)); !ok || err.Key != key {
			t.Errorf("got %v, want an error about %s", err, key)
		}
	}
}

func TestALocalTokenizerReplacesTheBackends(t *testing.T) {
	vocab := map[string]rune{"ab": 512}
	for r := range rune(512) { // among them a letter for each byte
		vocab[string(r)] = r
	}
	file, err := json.Marshal(map[string]any{
		"pre_tokenizer": map[string]any{"type": "ByteLevel"},
		"model":         map[string]any{"type": "BPE", "vocab": vocab, "merges": []string{"a b"}},
	})
	s := &stage{Source: auto, Tokenizer: filepath.Join(t.TempDir(), "tokenizer.json")}
	if err := errors.Join(err, os.WriteFile(s.Tokenizer, file, 0o600), s.Init(nil)); err != nil {
		t.Fatal(err)
	}
	filter := s.Filter(&stages.Request{Backend: fakeBackend{features: stages.Tokenizer}, Format: format.Lookup("qwen3"), Trace: new(stages.Trace)})
	filter(&stages.Chunk{Spans: []stages.Span{{Kind: stages.Reasoning, Text: []byte("abab")}}})
	usage := stages.Usage{Completion: 2, Reasoning: stages.Unknown}
	if filter(&stages.Chunk{Choice: stages.Totals, Usage: &usage}); usage.Reasoning != 2 || usage.Doubt != "" {
		t.Errorf("got %+v, want exactly 2", usage)
	}
}

func TestIDsAreAskedForOnlyIfTheyAreNeeded(t *testing.T) {
	for name, tc := range map[string]struct {
		source            string
		expects           stages.Finish
		asked, sent, want stages.Extras
	}{
		"auto":                  {source: auto, want: stages.IDs},
		"ids":                   {source: fromIDs, want: stages.IDs},
		"a lower source":        {source: fromBackend, sent: stages.IDs},
		"running totals":        {source: fromUsage, sent: stages.IDs, want: stages.RunningUsage},
		"the client wants them": {source: fromBackend, asked: stages.IDs, sent: stages.IDs, want: stages.IDs},
		"a stage may halt":      {source: fromBackend, expects: stages.Halt, want: stages.IDs | stages.Stream},
		"a stage may pause":     {source: fromBackend, expects: stages.Pause, want: stages.IDs | stages.Stream},
	} {
		r := &stages.Request{Backend: fakeBackend{features: stages.CompleteIDs | stages.Tokenizer}, Trace: new(stages.Trace)}
		if r.Asked.Extras, r.Send.Extras = tc.asked, tc.sent; tc.expects != stages.Open {
			r.Expect(tc.expects)
		}
		if err := (&stage{Source: tc.source}).Prepare(r); err != nil || r.Send.Extras != tc.want|stages.FinalUsage {
			t.Errorf("%s: got %b and %v, want %b", name, r.Send.Extras, err, tc.want|stages.FinalUsage)
		}
	}
}
