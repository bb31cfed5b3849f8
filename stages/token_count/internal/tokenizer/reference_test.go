package tokenizer

import (
	"encoding/json"
	"os"
	"slices"
	"testing"
)

// TestReference compares with the ids that interop/tokenizer/run has the Hugging Face library write.
func TestReference(t *testing.T) {
	path := os.Getenv("THINKWIRE_TOKENIZER_REFERENCE")
	if path == "" {
		t.Skip("run by interop/tokenizer/run")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var references []struct {
		Name, Path string
		Cases      []struct {
			Kind, Text string
			IDs        []int32
		}
	}
	if err := json.Unmarshal(data, &references); err != nil || len(references) == 0 {
		t.Fatalf("no references in %s: %v", path, err)
	}
	for _, reference := range references {
		t.Run(reference.Name, func(t *testing.T) {
			tokenizer := mustLoad(t, reference.Path)
			total := 0
			for _, c := range reference.Cases {
				total += len(c.IDs)
				if got := tokenizer.Encode(c.Text); !slices.Equal(got, c.IDs) {
					at := firstDifference(got, c.IDs)
					t.Errorf("%s %+.60q: from token %d got %v, want %v", c.Kind, c.Text, at, excerpt(got[at:]), excerpt(c.IDs[at:]))
				}
			}
			if total == 0 {
				t.Error("no ids to compare")
			}
			t.Logf("compared %d texts, %d ids", len(reference.Cases), total)
		})
	}
}

func firstDifference(a, b []int32) int {
	i := 0
	for i < min(len(a), len(b)) && a[i] == b[i] {
		i++
	}
	return i
}

func excerpt(ids []int32) []int32 { return ids[:min(len(ids), 8)] }
