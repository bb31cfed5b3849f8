package usagelog

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	"github.com/tidwall/gjson"
)

// The first release wrote the sample. Its fields must stay, though others may join them.
func TestLinesOfVersion1AreStillWritten(t *testing.T) {
	sample, err := os.ReadFile("testdata/v1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for stored := range bytes.Lines(sample) {
		var r Record
		if err := json.Unmarshal(stored, &r); err != nil {
			t.Fatal(err)
		}
		written := gjson.ParseBytes(r.line())
		for field, want := range gjson.ParseBytes(stored).Map() {
			if got := written.Get(field); got.Raw != want.Raw {
				t.Errorf("%s is written as %s, want %s", field, got.Raw, want.Raw)
			}
		}
	}
}
