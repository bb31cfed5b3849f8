package history

import "testing"

func TestAsObject(t *testing.T) {
	for arguments, want := range map[string]string{
		` {"a": 1} `: ` {"a": 1} `,
		" \n":        `{}`,
		`{"a": "b`:   `{"INVALID_JSON":"{\"a\": \"b"}`,
		`{}{}`:       `{"INVALID_JSON":"{}{}"}`,
		`[1]`:        `{"INVALID_JSON":"[1]"}`,
		`"{}"`:       `{"INVALID_JSON":"\"{}\""}`,
	} {
		if got := asObject(arguments); got != want || asObject(got) != got {
			t.Errorf("%s: got %s, want %s", arguments, got, want)
		}
	}
}
