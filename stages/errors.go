package stages

import (
	"fmt"
	"slices"
)

// An OptionError names a bad option. The config loader adds the file, the line
// and the nearest of the valid values.
type OptionError struct {
	Key     string
	Problem string
	Value   string   // as given, if it should be one of Valid
	Valid   []string // the values to choose from, if they can be listed
}

func (e *OptionError) Error() string { return e.Key + ": " + e.Problem }

// OneOf returns an [*OptionError] unless value is one of valid.
func OneOf(key, value string, valid ...string) error {
	if slices.Contains(valid, value) {
		return nil
	}
	return &OptionError{Key: key, Problem: fmt.Sprintf("unknown value %q", value), Value: value, Valid: valid}
}

// A Refusal turns a request away. The client reads its message.
type Refusal struct {
	Message string
	// Unavailable is set if the request is fine but cannot be served for now.
	Unavailable bool
	// Final is set if the request is refused even by a stage that is [Step.Optional].
	Final bool
}

func (r *Refusal) Error() string { return r.Message }

// Refuse returns a [*Refusal] for a request that is at fault.
func Refuse(format string, args ...any) error {
	return &Refusal{Message: fmt.Sprintf(format, args...)}
}
