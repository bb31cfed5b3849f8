package mock

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"thinkwire/bench/internal/script"
)

func (s *Server) chat(w http.ResponseWriter, r *http.Request, body []byte) error {
	req, err := script.ParseRequest(body)
	if err != nil {
		return err
	}
	if err := s.checkModel(req.Model); err != nil {
		return err
	}
	reply := s.newReply(req)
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
	r := &reply{
		head: fmt.Appendf(nil, `{"id":%q,"object":%q,"created":%d,"model":%s,"choices":[`,
			shape.ID(s.replies.Add(1)), object, time.Now().Unix(), quote(s.options.Model)),
		promptIDs:    s.tokenizer.Encode(prompt),
		withIDs:      req.ReturnTokenIDs,
		withLogprobs: req.Logprobs,
		topLogprobs:  req.TopLogprobs,
		finalUsage:   req.StreamOptions.IncludeUsage,
		runningUsage: req.StreamOptions.IncludeUsage && req.StreamOptions.ContinuousUsage,
	}
	r.promptTokens = len(r.promptIDs)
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
	if s.options.Prefill > 0 {
		out.write(nil)
	}
	if !pacer.await(r.Context(), 1) {
		return
	}
	for choice := range reply.choices {
		out.send(reply.appendRole(out.begin(), choice))
	}
	// Thousands of open streams must not each keep a large prompt.
	reply.promptIDs, out.buffer = nil, nil

	for from := 0; from < reply.length(); from += s.options.TokensPerChunk {
		to := min(from+s.options.TokensPerChunk, reply.length())
		if out.failed || !pacer.await(r.Context(), to) {
			return
		}
		for choice := range reply.choices {
			out.send(reply.appendDelta(out.begin(), choice, from, to))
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
	return pacer{first: time.Now().Add(s.options.Prefill), pace: s.options.Pace, timer: time.NewTimer(time.Hour)}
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
