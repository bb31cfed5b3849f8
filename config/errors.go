package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"thinkwire/stages"
	"thinkwire/stages/format"
)

func (d *decoder) errorAt(line int, text string, args ...any) error {
	message := fmt.Sprintf(text, args...)
	switch {
	case line == fromFlag || d.file == "":
		return errors.New(message)
	case line == notInFile:
		return fmt.Errorf("%s: %s", d.file, message)
	}
	return fmt.Errorf("%s:%d: %s", d.file, line, message)
}

// explain gives an error about an option under path its place in the file, or
// the line fallback if the option is not there.
func (d *decoder) explain(path string, err error, fallback int) error {
	bad, ok := errors.AsType[*stages.OptionError](err)
	if !ok {
		return d.errorAt(fallback, "%s: %v", path, err)
	}
	key := join(path, bad.Key)
	hint := ""
	if bad.Valid != nil {
		hint = suggest(bad.Value, bad.Valid)
	}
	if advice := format.Advice(bad.Value); advice != "" && key == "stages.reasoning_split.format" {
		hint = "; " + advice
	}
	return d.errorAt(cmp.Or(d.lines[key], fallback), "%s: %s%s", key, bad.Problem, hint)
}

// suggest names the valid spelling that is near to given, and the others if they
// are few. If none is near it lists them all, unless they are too many to read.
func suggest(given string, valid []string) string {
	if len(valid) == 0 {
		return "; there are no options here"
	}
	const longest, few, many = 64, 12, 32
	given = canonical(given[:min(len(given), longest)])
	distance := func(name string) int {
		if strings.HasPrefix(name, given+"_") {
			return 1 // it was only cut short
		}
		return levenshtein.ComputeDistance(given, name)
	}
	nearest := slices.MinFunc(valid, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) > max(2, len(given)/3) {
		if len(valid) > many {
			return ""
		}
		return "; the options are " + strings.Join(valid, ", ")
	}
	hint := fmt.Sprintf("; did you mean %q?", nearest)
	if len(valid) > 1 && len(valid) <= few {
		hint += " (valid: " + strings.Join(valid, ", ") + ")"
	}
	return hint
}

func canonical(name string) string { return strings.ReplaceAll(strings.ToLower(name), "-", "_") }
