package compare

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"testing"
)

// The first release wrote the sample. Its fields and measures must stay, though
// others may join them.
func TestAResultOfFormat1KeepsItsMeaning(t *testing.T) {
	sample, err := os.ReadFile("testdata/v1.json")
	if err != nil {
		t.Fatal(err)
	}
	var stored struct {
		Format  int
		Version string
		Comparison
	}
	decoder := json.NewDecoder(bytes.NewReader(sample))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&stored); err != nil {
		t.Fatal(err)
	}
	if stored.Format != 1 || stored.Failed() != 9 || len(stored.Measures) != 10 {
		t.Fatalf("read format %d, %d failed replies and %d measures", stored.Format, stored.Failed(), len(stored.Measures))
	}

	measures := measure(stored.Outcomes, 0)
	for _, want := range stored.Measures {
		same := func(m Measure) bool {
			return m.Name == want.Name && m.Unit == want.Unit && reflect.DeepEqual(m.Figures, want.Figures)
		}
		if !slices.ContainsFunc(measures, same) {
			t.Errorf("the stored rounds no longer give the stored %s", want.Name)
		}
	}
}
