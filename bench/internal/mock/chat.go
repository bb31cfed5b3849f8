package mock

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"thinkwire/bench/internal/script"
)

var errNoToolParser = errors.New(`"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set`)

func (s *Server) chat(w http.ResponseWriter, r *http.Request, body []byte) error {
	req, err := script.ParseRequest(body)
	if err != nil {
		return err
	}
	if err := s.checkModel(req.Model); err != nil {
		return err
	}
	if req.WantsCalls() && s.options.NoToolParser {
		return errNoToolParser
	}
	reply := s.newReply(req)
	w.Header().Set(script.IDHeader, reply.id)
	if req.Stream {
		s.stream(w, r, reply)
	} else {
		s.whole(w, r, reply)
	}
	return nil
}

func (s *Server) newReply(req *script.Request) *reply {
	prompt, start := s.render(req)
	shape := script.Shape{
		Start:     start,
		Reasoning: s.options.ReasoningTokens,
		Answer:    s.options.AnswerTokens,
		PerChunk:  s.options.TokensPerChunk,
	}
	object := "chat.completion"
	if req.Stream {
		object += ".chunk"
	}
	id := shape.ID(s.replies.Add(1))
	r := &reply{
		id: id,
		head: fmt.Appendf(nil, `{"id":%q,"object":%q,"created":%d,"model":%s,"choices":[`,
			id, object, time.Now().Unix(), quote(s.options.Model)),
		prompt:       prompt,
		promptTokens: prompt.tokens(),
		parsesCalls:  req.WantsCalls(),
		withIDs:      req.ReturnTokenIDs,
		withLogprobs: req.Logprobs,
		topLogprobs:  req.TopLogprobs,
		finalUsage:   req.StreamOptions.IncludeUsage,
		runningUsage: req.StreamOptions.IncludeUsage && req.StreamOptions.ContinuousUsage,
	}
	for choice := range req.Choices() {
		r.choices = append(r.choices, script.New(shape, req, choice))
	}
	return r
}

func (s *Server) whole(w http.ResponseWriter, r *http.Request, reply *reply) {
	if s.newPacer().await(r.Context(), reply.length()) {
		send(w, http.StatusOK, reply.appendWhole(nil))
	}
}

func (s *Server) stream(w http.ResponseWriter, r *http.Request, reply *reply) {
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	out := eventWriter{w: w, stamped: r.Header.Get(script.TimestampHeader) != ""}
	pacer := s.newPacer()

	// vLLM sends its headers at once, and the roles with the first token.
	if s.options.Prefill > 0 || s.options.Lockstep {
		out.write(nil)
	}
	if !pacer.await(r.Context(), 1) {
		return
	}
	for choice := range reply.choices {
		out.send(reply.appendRole(out.begin(), choice))
	}
	// Thousands of open streams must not each keep a large prompt.
	reply.prompt, out.buffer = prompt{}, nil

	for from := 0; from < reply.length(); from += s.options.TokensPerChunk {
		to := min(from+s.options.TokensPerChunk, reply.length())
		if out.failed || !pacer.await(r.Context(), to) {
			return
		}
		if to == reply.length() && reply.choices[0].Finish() == "stop" && !s.gathering.await(r.Context()) {
			return
		}
		for choice := range reply.choices {
			if reply.shows(choice, from, to) {
				out.send(reply.appendDelta(out.begin(), choice, from, to))
			}
		}
	}
	if reply.finalUsage {
		out.send(reply.appendTotals(out.begin()))
	}
	out.write([]byte("data: [DONE]\n\n"))
}

// A pacer keeps a reply to a fixed schedule, so that a late token does not
// delay the ones after it.
type pacer struct {
	first time.Time
	pace  time.Duration
	timer *time.Timer
}

func (s *Server) newPacer() pacer {
	first := time.Now().Add(s.options.Prefill)
	if step := s.options.Pace * time.Duration(s.options.TokensPerChunk); s.options.Lockstep && step > 0 {
		first = first.Add(step - first.Sub(s.started)%step)
	}
	return pacer{first: first, pace: s.options.Pace, timer: time.NewTimer(time.Hour)}
}

// await waits until that many tokens exist. It returns false if ctx ends first.
func (p pacer) await(ctx context.Context, tokens int) bool {
	wait := time.Until(p.first.Add(time.Duration(tokens-1) * p.pace))
	if wait <= 0 {
		return true
	}
	p.timer.Reset(wait)
	select {
	case <-p.timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
