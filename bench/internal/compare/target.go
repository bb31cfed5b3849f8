package compare

import (
	"fmt"
	"strconv"
	"strings"

	"thinkwire/bench/internal/reply"
)

// A Target is a server to put load on.
type Target struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	// PID, if not 0, is the process whose CPU time and memory are measured.
	PID int `json:"pid,omitzero"`
	// The rest, if set, override those of the plan.
	Model  string     `json:"model"`
	Expect reply.Form `json:"expect"`
	API    reply.API  `json:"api,omitzero"`
	Turns  *int       `json:"turns,omitempty"`
}

// ParseTarget reads NAME=URL[,pid=N][,expect=FORM][,model=NAME][,api=API][,turns=N].
func ParseTarget(spec string) (Target, error) {
	parts := strings.Split(spec, ",")
	name, url, _ := strings.Cut(parts[0], "=")
	if name == "" || url == "" || strings.Contains(name, "://") {
		return Target{}, fmt.Errorf("target %q must begin with NAME=URL", spec)
	}
	target := Target{Name: name, URL: url}
	for _, option := range parts[1:] {
		if err := target.set(option); err != nil {
			return Target{}, fmt.Errorf("target %s: %w", name, err)
		}
	}
	return target, nil
}

func (t *Target) set(option string) error {
	switch key, value, _ := strings.Cut(option, "="); key {
	case "pid":
		pid, err := strconv.Atoi(value)
		if err != nil || pid < 1 {
			return fmt.Errorf("%q is not a process id", value)
		}
		t.PID = pid
	case "expect":
		return t.Expect.UnmarshalText([]byte(value))
	case "model":
		t.Model = value
	case "api":
		return t.API.UnmarshalText([]byte(value))
	case "turns":
		turns, err := strconv.Atoi(value)
		if err != nil {
			return fmt.Errorf("%q is not a number of turns", value)
		}
		t.Turns = &turns
	default:
		return fmt.Errorf("unknown option %q; the options are pid, expect, model, api and turns", key)
	}
	return nil
}
