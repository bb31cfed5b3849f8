// Package mock is a stand-in for a vLLM server that runs a reasoning model
// without a reasoning parser. Its replies are scripted: the same request
// always gets the same text, and different requests get different texts.
package mock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"thinkwire/bench/internal/script"
)

// DefaultModel is the name of the model unless [Options] gives another.
const DefaultModel = "mock-reasoner"

// Options shape every reply.
type Options struct {
	// Model is the one model served. Empty means [DefaultModel].
	Model string
	// ReasoningTokens is the number of tokens between the markers, which is
	// the right value of reasoning_tokens for a reply that is not cut short.
	ReasoningTokens int
	// AnswerTokens is the number of tokens of the answer.
	AnswerTokens int
	// TokensPerChunk is the number of tokens in an event. Zero means one.
	TokensPerChunk int
	// Prefill is the time before the first token.
	Prefill time.Duration
	// Pace is the time from one token to the next. Zero means no waiting.
	Pace time.Duration
	// PromptOpened makes the chat template end with the opener, as that of
	// DeepSeek-R1 does, so that replies begin inside the reasoning.
	PromptOpened bool
	// Lockstep gives all streams their tokens at the same moments, as an engine
	// that batches does. A reply waits for the next step to begin.
	Lockstep bool
	// NoToolParser leaves calls as markup, and refuses a request that needs them
	// parsed, as vLLM does without --enable-auto-tool-choice.
	NoToolParser bool
	// Gather has a stream wait before its last token until that many do, so that all
	// are open at once. One that a limit cuts short, such as a proxy's trial, does not wait.
	Gather int
}

// A Server is an [http.Handler] with vLLM's chat, model and tokenizer routes.
type Server struct {
	options   Options
	tokenizer *script.Tokenizer
	routes    *http.ServeMux
	replies   atomic.Uint32
	gathering barrier
	started   time.Time
}

// New returns a server, or an error if an option is out of range.
func New(options Options) (*Server, error) {
	options.Model = cmp.Or(options.Model, DefaultModel)
	options.TokensPerChunk = cmp.Or(options.TokensPerChunk, 1)
	if err := options.validate(); err != nil {
		return nil, err
	}
	s := &Server{options: options, tokenizer: script.NewTokenizer(), routes: http.NewServeMux(), started: time.Now()}
	s.gathering.size = options.Gather
	s.routes.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	s.routes.Handle("GET /version", route(s.version))
	s.routes.Handle("GET /v1/models", route(s.models))
	s.routes.Handle("POST /tokenize", route(s.tokenize))
	s.routes.Handle("POST /detokenize", route(s.detokenize))
	s.routes.Handle("POST /v1/chat/completions", route(s.chat))
	return s, nil
}

func (o Options) validate() error {
	switch {
	case min(o.ReasoningTokens, o.AnswerTokens) < 0 || max(o.ReasoningTokens, o.AnswerTokens) > script.MaxTokens:
		return fmt.Errorf("reasoning and answer must each have from 0 to %d tokens", script.MaxTokens)
	case o.TokensPerChunk < 1 || o.TokensPerChunk > script.MaxPerChunk:
		return fmt.Errorf("a chunk must have from 1 to %d tokens", script.MaxPerChunk)
	case o.Prefill < 0 || o.Pace < 0 || o.Gather < 0:
		return errors.New("prefill, pace and gather must not be negative")
	}
	return nil
}

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.routes.ServeHTTP(w, r)
}

// Serve answers on listener until ctx ends. It then closes the listener and
// every connection, and returns nil.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: s, ReadHeaderTimeout: time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
		err := server.Close()
		<-failed
		return err
	}
}
