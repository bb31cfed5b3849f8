package loopguard

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
)

// TestCorpus prints the figures of README.md, from what interop/loops/corpus.py wrote.
func TestCorpus(t *testing.T) {
	path := os.Getenv("THINKWIRE_LOOP_CORPUS")
	if path == "" {
		t.Skip("THINKWIRE_LOOP_CORPUS is not set")
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()

	type tally struct{ texts, ended, inTime int }
	tallies := map[string]tally{}
	for texts := json.NewDecoder(file); texts.More(); {
		var text struct {
			Half, Kind, Topic, Text string
			Marks                   []int // where each hundredth token of it ends
		}
		if err := texts.Decode(&text); err != nil {
			t.Fatal(err)
		}
		key, d := text.Kind+", "+text.Half, &detector{patience: defaultTokens}
		sum := tallies[key]
		if sum.texts++; d.loops([]byte(text.Text)) {
			sum.ended++
			if len(text.Marks) >= 10 && d.read <= text.Marks[9] {
				sum.inTime++
			}
			if len(text.Marks) == 0 {
				t.Logf("%s, %.40q: ended after %q", key, text.Topic, text.Text[max(d.read-200, 0):d.read])
			}
		}
		tallies[key] = sum
	}
	for _, key := range slices.Sorted(maps.Keys(tallies)) {
		fmt.Printf("%-50s %+v\n", key, tallies[key])
	}
	for _, kind := range []string{"real loops", "made loops, exact", "made loops, with a counter", "made loops, with words that vary"} {
		if sum := tallies[kind+", held out"]; 100*sum.inTime <= 85*sum.texts {
			t.Errorf("%s: too few were ended in time", kind)
		}
	}
	if sum := tallies["thoughts, held out"]; 1000*sum.ended >= sum.texts {
		t.Error("too many honest thoughts were ended")
	}
}
