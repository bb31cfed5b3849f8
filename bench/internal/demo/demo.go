// Package demo shows thinkwire at work in front of the mock backend.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"thinkwire/bench/internal/compare"
	"thinkwire/bench/internal/load"
	"thinkwire/bench/internal/mock"
	"thinkwire/bench/internal/reply"
)

const (
	anyLoopbackPort = "127.0.0.1:0"
	requestTimeout  = 30 * time.Second
)

// A Stage is the mock with a proxy in front of it, each on a free port.
type Stage struct {
	direct, proxied compare.Target
	proxy           *proxy
	stopMock        func() error
}

// Start starts the mock, and the thinkwire binary in front of it.
func Start(ctx context.Context, binary string) (*Stage, error) {
	server, err := mock.New(mock.Options{ReasoningTokens: 9, AnswerTokens: 5, Pace: 10 * time.Millisecond})
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", anyLoopbackPort)
	if err != nil {
		return nil, err
	}

	serving, cancel := context.WithCancel(ctx)
	served := make(chan error, 1)
	go func() { served <- server.Serve(serving, listener) }()
	s := &Stage{
		direct:   compare.Target{Name: "backend", URL: "http://" + listener.Addr().String(), Expect: reply.Raw},
		stopMock: func() error { cancel(); return <-served },
	}
	if s.proxy, err = startProxy(ctx, binary, s.direct.URL); err != nil {
		return nil, errors.Join(cmp.Or(ctx.Err(), err), s.stopMock())
	}
	s.proxied = compare.Target{Name: "thinkwire", URL: s.proxy.url, Expect: reply.Split}
	return s, nil
}

// Stop ends the proxy and the mock.
func (s *Stage) Stop() error {
	s.proxy.stop()
	return s.stopMock()
}

// ShowReplies writes one reply as the backend sends it and as the proxy does.
func (s *Stage) ShowReplies(ctx context.Context, w io.Writer) error {
	workload, err := load.NewWorkload(load.RequestOptions{Stream: true, Prompts: []load.Prompt{load.UserPrompt("What is 17 + 25?")}})
	if err != nil {
		return err
	}
	if err := show(ctx, w, "Before: a streamed reply from the mock backend", s.direct, workload); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	if err := show(ctx, w, "After: the same request through thinkwire", s.proxied, workload); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return nil
}

func show(ctx context.Context, w io.Writer, heading string, target compare.Target, workload *load.Workload) error {
	client, err := load.NewClient(ctx, load.Endpoint{URL: target.URL, Expect: target.Expect, Timeout: requestTimeout})
	if err != nil {
		return err
	}
	defer client.Disconnect()
	r, fault := client.Ask(ctx, workload)
	if fault != nil {
		return fmt.Errorf("the reply from %s is not right: %s: %s", target.Name, fault.Kind, fault.Detail)
	}
	choice := &r.Choices[0]
	_, err = fmt.Fprintf(w, "%s\n  reasoning  %q\n  content    %q\n  usage      %s\n\n",
		heading, choice.Reasoning(), choice.Content(), r.Usage.JSON)
	return err
}

// Plan returns a short load through the proxy, in which every reply must be
// split and counted exactly.
func (s *Stage) Plan(duration time.Duration) compare.Plan {
	return compare.Plan{
		Targets:  []compare.Target{s.proxied},
		Rounds:   1,
		Schedule: load.Schedule{Concurrency: 50, Duration: duration, Ramp: duration / 10},
		Request:  load.RequestOptions{Stream: true},
		Endpoint: load.Endpoint{Timeout: requestTimeout, Timestamps: true},
	}
}
