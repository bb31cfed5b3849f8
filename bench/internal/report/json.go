package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"thinkwire/bench/internal/compare"
)

// formatVersion goes up when a field is removed or changes its meaning.
const formatVersion = 1

// A Document is all that was measured, as it is stored.
type Document struct {
	Format  int    `json:"format"`
	Version string `json:"version"` // of the program
	// It has one of these.
	*compare.Comparison
	Sweep *compare.Sweep `json:"sweep,omitempty"`
}

// JSON writes a document.
func JSON(w io.Writer, d Document) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	d.Format = formatVersion
	return encoder.Encode(d)
}

// Read returns the document that [JSON] wrote, in this or an earlier release.
func Read(data []byte) (Document, error) {
	var d Document
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &d); err != nil {
		return d, fmt.Errorf("not a JSON report of thinkwire-bench: %w", err)
	}
	comparisons := d.Comparisons()
	switch {
	case d.Format > formatVersion:
		return d, fmt.Errorf("the report has format %d, and this release reads up to %d", d.Format, formatVersion)
	case d.Format < 1 || len(comparisons) == 0 || slices.ContainsFunc(comparisons, lacksTargets):
		return d, errors.New("not a JSON report of thinkwire-bench: it has no format or no targets")
	}
	return d, nil
}

func lacksTargets(c *compare.Comparison) bool { return c == nil || len(c.Outcomes) == 0 }

// Comparisons returns the one comparison, or the steps of the sweep.
func (d Document) Comparisons() []*compare.Comparison {
	if d.Sweep != nil {
		return d.Sweep.Steps
	}
	return []*compare.Comparison{d.Comparison}
}

// Failed returns the number of wrong or failed replies.
func (d Document) Failed() (failed int) {
	for _, c := range d.Comparisons() {
		failed += c.Failed()
	}
	return failed
}
