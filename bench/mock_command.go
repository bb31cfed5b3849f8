package bench

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"thinkwire/bench/internal/mock"
)

type mockCommand struct {
	Listen          string        `default:"127.0.0.1:8000" help:"Address to serve on; port 0 takes a free one."`
	Model           string        `default:"${mock_model}" help:"Name of the model."`
	ReasoningTokens int           `default:"64" help:"Tokens of reasoning in a reply."`
	AnswerTokens    int           `default:"32" help:"Tokens of answer in a reply."`
	TokensPerChunk  int           `default:"1" help:"Tokens in one event."`
	Pace            time.Duration `default:"20ms" help:"Time from one token to the next; 0s for no waiting."`
	Prefill         time.Duration `default:"0s" help:"Time before the first token."`
	PromptOpened    bool          `help:"End the prompt with <think>, so that replies begin inside the reasoning."`
	Lockstep        bool          `help:"Give all streams their tokens at the same moments, as a batching engine does."`
	Gather          int           `placeholder:"N" help:"Hold the last token of each stream until this many streams are open."`
	ToolParser      bool          `default:"true" negatable:"" help:"Parse calls, or refuse to and leave their markup, as a vLLM without parser flags does."`
}

func (c *mockCommand) Run(ctx context.Context, env environment) error {
	server, err := mock.New(mock.Options{
		Model:           c.Model,
		ReasoningTokens: c.ReasoningTokens,
		AnswerTokens:    c.AnswerTokens,
		TokensPerChunk:  c.TokensPerChunk,
		Pace:            c.Pace,
		Prefill:         c.Prefill,
		PromptOpened:    c.PromptOpened,
		Lockstep:        c.Lockstep,
		Gather:          c.Gather,
		NoToolParser:    !c.ToolParser,
	})
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(env.stdout, "mock listening on http://%s\n", listener.Addr()); err != nil {
		return errors.Join(err, listener.Close())
	}
	return server.Serve(ctx, listener)
}
