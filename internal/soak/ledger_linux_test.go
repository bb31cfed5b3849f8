package soak

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"
)

// An entry is what the backend and the client know of one request.
type entry struct {
	plan
	paused      context.Context
	reachPause  func()
	generations atomic.Int32
	written     atomic.Int32 // tokens
	answered    atomic.Bool

	result    result
	restarted atomic.Bool // the backend was, meanwhile, which loses what it had just written
}

// watchRestarts notes any from now until stop is called.
func (e *entry) watchRestarts(restarts *excuse) (stop func()) {
	restarted := restarts.watch()
	return func() { e.restarted.CompareAndSwap(false, restarted()) }
}

// A ledger has an entry for each request, by its number.
type ledger struct {
	mu      sync.Mutex
	entries []*entry
}

// add makes the next entry, with any changes to its plan.
func (l *ledger) add(change func(*plan)) *entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := &entry{plan: drawPlan(len(l.entries))}
	e.paused, e.reachPause = context.WithCancel(context.Background())
	change(&e.plan)
	l.entries = append(l.entries, e)
	return e
}

func (l *ledger) entry(number int) *entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.entries[number]
}

// audit holds the usage logs in folder against the ledger, and returns the sums of their tokens.
func (l *ledger) audit(t *testing.T, folder string) map[string]int64 {
	lines, sums := make([]gjson.Result, len(l.entries)), map[string]int64{}
	files, _ := filepath.Glob(filepath.Join(folder, "usage*")) // the pattern is valid
	for _, file := range files {
		content, err := os.ReadFile(file)
		must(t, err)
		for text := range strings.Lines(string(content)) {
			line := gjson.Parse(text)
			number := line.Get("request_id").Int()
			if !gjson.Valid(text) || lines[number].Exists() {
				t.Fatalf("%s has a torn or repeated line: %s", file, text)
			}
			lines[number] = line
			for _, kind := range tokenKinds {
				sums[kind] += line.Get(kind + "_tokens").Int()
			}
		}
	}
	results, wrong := map[result]int{}, 0
	for number, e := range l.entries {
		results[e.result]++
		if err := e.audit(lines[number]); err != nil {
			if wrong++; wrong <= 10 {
				t.Errorf("%v: %+v was %s, and has the line %s", err, e.plan, e.result, lines[number].Raw)
			}
		}
	}
	if t.Logf("%d requests in %d logs: %v; tokens: %v", len(lines), len(files), results, sums); wrong > 0 {
		t.Errorf("%d requests are logged wrongly", wrong)
	}
	return sums
}

var tokenKinds = []string{"prompt", "completion", "reasoning"}

func (e *entry) audit(line gjson.Result) error {
	counts := func(prompt, completion int) [3]int {
		if !e.hasStages() {
			return [3]int{prompt, completion, 0}
		}
		return [3]int{prompt, completion, min(completion, e.thoughts)}
	}
	var got, want [3]int
	for i, kind := range tokenKinds {
		got[i] = int(line.Get(kind + "_tokens").Int())
	}
	if e.answered.Load() {
		want = counts(e.promptTokens(), int(e.written.Load()))
	}
	outcome := map[result]string{served: "ok", abandoned: "client_closed", failed: "upstream_error"}[e.result]
	switch generations := e.generations.Load(); {
	case generations > 1:
		return fmt.Errorf("generated %d times", generations)
	case generations == 1 && e.result == turnedAway:
		return errors.New("generated for a client that was turned away")
	case generations == 1 && !line.Exists():
		return errors.New("not logged")
	case e.restarted.Load() && e.result != served:
		if got[1] > int(e.written.Load()) && !line.Get("estimated").Bool() {
			return fmt.Errorf("the backend wrote only %d tokens", e.written.Load())
		}
	case got != want:
		return fmt.Errorf("the backend delivered %v tokens", want)
	case generations == 1 && line.Get("outcome").Str != outcome:
		return fmt.Errorf("the outcome was %s", outcome)
	}
	return nil
}
