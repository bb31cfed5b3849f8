package toolformat

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func TestRecordedCases(t *testing.T) {
	folder := os.Getenv("THINKWIRE_CASES")
	if folder == "" {
		t.Skip("THINKWIRE_CASES is not set")
	}
	file, err := os.ReadFile(filepath.Join(folder, "tool-cases.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(file) {
		var tc struct {
			ID, Format, Output, Content string
			Tools                       []struct {
				Function struct {
					Name       string
					Parameters json.RawMessage
				}
			}
			Calls []struct {
				Name      string
				Arguments json.RawMessage
			}
		}
		if err := json.Unmarshal(line, &tc); err != nil {
			t.Fatal(err)
		}
		t.Run(tc.ID, func(t *testing.T) {
			var tools []Tool
			for _, tool := range tc.Tools {
				tools = append(tools, Tool{tool.Function.Name, string(tool.Function.Parameters)})
			}
			var want []Call
			for _, c := range tc.Calls {
				want = append(want, Call{c.Name, c.Arguments})
			}
			got := read(t, Lookup(tc.Format), tools, tc.Output, true)
			if strings.TrimSpace(got.answer) != strings.TrimSpace(tc.Content) || !reflect.DeepEqual(parsed(got.calls), parsed(want)) {
				t.Errorf("%q:\ngot  %s\nwant %q and %s", tc.Output, got, tc.Content, show(want))
			}
		})
	}
}

// parsed forgets the digits of numbers, as the cases have 5 for 5.0.
func parsed(calls []Call) (values []any) {
	for _, c := range calls {
		var v any
		err := json.Unmarshal(c.Arguments, &v)
		values = append(values, c.Name, err, v)
	}
	return values
}
