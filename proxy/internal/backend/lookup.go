package backend

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"github.com/valyala/fasthttp"

	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/upstream"
	"thinkwire/sse"
)

const (
	// lookupBudget is how long one request waits for its look-ups, in all. One that
	// takes longer goes on until lookupTimeout, for the requests that follow.
	lookupBudget  = 2 * time.Second
	lookupTimeout = 15 * time.Second

	maxLookupReply = 32 << 20
	maxLookupDepth = 64
)

var (
	errNoRoute      = errors.New("the backend has no such look-up")
	errUnreadable   = errors.New("the reply is not what the dialect expects")
	errNoToolParser = errors.New("the backend has no tool parser")
	errNotFound     = statusError(fasthttp.StatusNotFound)
)

type statusError int

func (e statusError) Error() string { return fmt.Sprintf("status %d", int(e)) }

// isFinal reports whether asking again would give the same failure.
func isFinal(err error) bool {
	var status statusError
	if errors.As(err, &status) {
		return status < 500 && status != fasthttp.StatusTooManyRequests || status == fasthttp.StatusNotImplemented
	}
	return errors.Is(err, errNoRoute) || errors.Is(err, errUnreadable)
}

// retryAfter says how long a failure stands. One that costs nothing to repeat
// does not, so that the first request to a backend that has come up knows it.
func retryAfter(err error) time.Duration {
	switch {
	case isFinal(err):
		return 30 * time.Second
	case errors.Is(err, context.DeadlineExceeded):
		return 5 * time.Second
	}
	return 0
}

// call is fetch for a JSON reply.
func (s *Server) call(ctx context.Context, path, body string) (gjson.Result, error) {
	content, err := s.fetch(ctx, path, body)
	if err != nil {
		return gjson.Result{}, err
	}
	return parse(content)
}

func parse(content []byte) (gjson.Result, error) {
	if sse.Check(content, maxLookupDepth) != nil {
		return gjson.Result{}, errUnreadable
	}
	return gjson.Parse(bytebuf.View(content)), nil
}

// fetch sends one look-up, a POST if it has a body. It carries the proxy's own
// key and nothing of a client's headers.
func (s *Server) fetch(ctx context.Context, path, body string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var header fasthttp.RequestHeader
	header.SetUserAgent("thinkwire")
	if body != "" {
		header.SetMethod(fasthttp.MethodPost)
		header.SetContentType("application/json")
	}
	if s.settings.APIKey != "" {
		header.Set(fasthttp.HeaderAuthorization, "Bearer "+s.settings.APIKey)
	}
	reply, err := s.client.Do(ctx, upstream.Request{Header: &header, Target: path, Body: []byte(body), Idempotent: true})
	if err != nil {
		return nil, err
	}
	defer reply.Close()
	content, err := io.ReadAll(io.LimitReader(reply, maxLookupReply))
	switch status := reply.Header().StatusCode(); {
	case err != nil:
		return nil, err
	case status == fasthttp.StatusBadRequest && saysNoToolParser(content):
		return nil, errors.Join(errNoToolParser, statusError(status))
	case status == fasthttp.StatusUnauthorized || status == fasthttp.StatusForbidden:
		s.noticeKey(path)
		fallthrough
	case status != fasthttp.StatusOK:
		return nil, statusError(status)
	}
	return content, nil
}

func (s *Server) noticeKey(path string) {
	s.keyNotice.Do(func() {
		s.log.Warn("the backend wants a key for the proxy's own look-ups, so formats may be guessed and counts estimated; "+
			"set upstream.api_key or THINKWIRE_UPSTREAM_API_KEY to a key that it accepts", "path", path)
	})
}

// ask puts a question about a model to one of the dialect's routes, and returns a
// reply that has the route's output as a string or an array.
func (s *Server) ask(ctx context.Context, r route, model string, input any) (gjson.Result, error) {
	if r.path == "" {
		return gjson.Result{}, errNoRoute
	}
	target, body := r.path, withModel(r.body, model)
	if r.byQuery && model != "" {
		target, body = target+"?model="+url.QueryEscape(model), r.body
	}
	if r.input != "" {
		body, _ = sjson.Set(body, r.input, input)
	}
	content, err := s.fetch(ctx, target, body)
	if err != nil {
		return gjson.Result{}, s.count(r.path, err)
	}
	if r.annotated {
		content = annotationsOf(content)
	}
	reply, err := parse(content)
	if answer := reply.Get(r.output); err == nil && answer.Type != gjson.String && !answer.IsArray() && reply.Get(r.text).Str == "" {
		err = errUnreadable
	}
	return reply, s.count(r.path, err)
}

func withModel(request, model string) string {
	if model != "" {
		request, _ = sjson.Set(request, "model", model) // fails only on a bad path
	}
	return request
}

// count records err, if it is a failure of the look-up at path, and returns it.
func (s *Server) count(path string, err error) error {
	if err != nil && s.ctx.Err() == nil {
		s.failures.Inc()
		s.log.Debug("a look-up failed", "path", path, "error", err)
	}
	return err
}

func (s *Server) tokenize(ctx context.Context, d *Dialect, model, text string) ([]int32, error) {
	reply, err := s.ask(ctx, d.tokenize, model, text)
	ids := idsOf(reply.Get(d.tokenize.output))
	if err == nil && len(ids) == 0 && text != "" {
		err = s.count(d.tokenize.path, errUnreadable)
	}
	return ids, err
}

func (s *Server) detokenize(ctx context.Context, d *Dialect, model string, ids []int32) (string, error) {
	reply, err := s.ask(ctx, d.detokenize, model, ids)
	return reply.Get(d.detokenize.output).Str, err
}

func idsOf(array gjson.Result) (ids []int32) {
	if array.IsArray() {
		for id := range array.Values() {
			ids = append(ids, int32(id.Int()))
		}
	}
	return ids
}
