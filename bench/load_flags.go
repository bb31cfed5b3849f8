package bench

import (
	"fmt"
	"os"
	"time"

	"thinkwire/bench/internal/compare"
	"thinkwire/bench/internal/load"
	"thinkwire/bench/internal/reply"
)

const (
	defaultConcurrency = 10
	defaultOpenLimit   = 10000
	defaultDuration    = 10 * time.Second
)

// loadFlags are the flags that run and compare share.
type loadFlags struct {
	Concurrency *int           `group:"Load" placeholder:"N" help:"Requests kept under way (10). With --rate, the most allowed (10000)."`
	Rate        float64        `group:"Load" placeholder:"N" help:"Send this many requests a second at random (Poisson) times, each timed from when it was due."`
	Duration    *time.Duration `group:"Load" placeholder:"TIME" help:"Begin requests for this long, then await them (10s, unless --requests is given)."`
	Requests    *int           `group:"Load" placeholder:"N" help:"Send this many requests."`
	Warmup      time.Duration  `group:"Load" placeholder:"TIME" help:"First run the load for this long, checked but not timed."`
	Ramp        time.Duration  `group:"Load" placeholder:"TIME" help:"Spread the first requests of a closed loop over this time."`
	Backlog     int            `group:"Load" placeholder:"N" help:"Send no request while this many await the headers of their replies."`

	MaxFirstToken time.Duration `group:"Goodput" placeholder:"TIME" help:"Count a reply as good only if its first token comes within this time."`
	MaxTokenGap   time.Duration `group:"Goodput" placeholder:"TIME" help:"Count a reply as good only if no gap between its tokens is longer."`

	API         reply.API     `group:"Requests" name:"api" default:"chat" help:"API to call: chat, responses or messages."`
	Turns       int           `group:"Requests" placeholder:"N" help:"Act as agents, in sessions of this many turns: offer tools, answer each call, and send the growing history."`
	Model       string        `group:"Requests" placeholder:"NAME" help:"Model to ask (the first in /v1/models)."`
	Key         string        `group:"Requests" placeholder:"KEY" env:"THINKWIRE_BENCH_KEY" help:"API key."`
	Stream      bool          `group:"Requests" default:"true" negatable:"" help:"Stream replies, or ask for whole ones."`
	MaxTokens   int           `group:"Requests" placeholder:"N" help:"Token limit of a reply."`
	Extra       string        `group:"Requests" placeholder:"JSON" help:"Object whose fields are added to each body."`
	Prompts     string        `group:"Requests" placeholder:"FILE" xor:"prompts" help:"JSON Lines, or a JSON array, of objects with a \"prompt\" or \"messages\"."`
	PromptBytes int           `group:"Requests" placeholder:"N" xor:"prompts" help:"Pad the built-in prompts with this much text, or begin each session with this much history."`
	Timeout     time.Duration `group:"Requests" default:"10m" help:"Longest time for one request and its reply."`
	Timestamps  bool          `group:"Requests" default:"true" negatable:"" help:"Ask the mock, in a header, to stamp its events, for the delay per token."`
	Expect      reply.Form    `group:"Requests" default:"auto" help:"Form that replies must have: auto, raw, split, hidden or complete."`

	Files reportFiles `embed:"" group:"Reports"`
}

// plan returns a plan of one round, with no targets yet.
func (f *loadFlags) plan() (compare.Plan, error) {
	prompts, err := f.prompts()
	if err != nil {
		return compare.Plan{}, err
	}
	return compare.Plan{
		Rounds:   1,
		Warmup:   f.Warmup,
		Schedule: f.schedule(),
		Request: load.RequestOptions{
			API:         f.API,
			Turns:       f.Turns,
			Stream:      f.Stream,
			MaxTokens:   f.MaxTokens,
			Extra:       []byte(f.Extra),
			Prompts:     prompts,
			PromptBytes: f.PromptBytes,
		},
		Limits:   load.Limits{FirstToken: f.MaxFirstToken, TokenGap: f.MaxTokenGap},
		Endpoint: load.Endpoint{Key: f.Key, Model: f.Model, Timeout: f.Timeout, Expect: f.Expect, Timestamps: f.Timestamps},
	}, nil
}

func (f *loadFlags) schedule() load.Schedule {
	concurrency, duration := defaultConcurrency, defaultDuration
	if f.Rate != 0 {
		concurrency = defaultOpenLimit
	}
	if f.Requests != nil {
		duration = 0
	}
	return load.Schedule{
		Concurrency: valueOr(f.Concurrency, concurrency),
		Rate:        f.Rate,
		Ramp:        f.Ramp,
		Backlog:     f.Backlog,
		Duration:    valueOr(f.Duration, duration),
		Requests:    valueOr(f.Requests, 0),
	}
}

func (f *loadFlags) prompts() ([]load.Prompt, error) {
	if f.Prompts == "" {
		return nil, nil
	}
	if isSameFile(f.Prompts, f.Files.JSON) || isSameFile(f.Prompts, f.Files.HTML) {
		return nil, fmt.Errorf("a report would overwrite the prompts, %s; give it a file of its own", f.Prompts)
	}
	data, err := os.ReadFile(f.Prompts)
	if err != nil {
		return nil, err
	}
	return load.ParsePrompts(f.Prompts, data)
}

func valueOr[T any](flag *T, fallback T) T {
	if flag == nil {
		return fallback
	}
	return *flag
}
