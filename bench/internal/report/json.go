package report

import (
	"encoding/json"
	"io"

	"thinkwire/bench/internal/compare"
)

// formatVersion goes up when a field is removed or changes its meaning.
const formatVersion = 1

// JSON writes everything that was measured. Version is that of the program.
func JSON(w io.Writer, c *compare.Comparison, version string) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(struct {
		Format  int    `json:"format"`
		Version string `json:"version"`
		*compare.Comparison
	}{formatVersion, version, c})
}
