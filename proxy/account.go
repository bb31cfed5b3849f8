package proxy

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"thinkwire/config"
	"thinkwire/proxy/internal/relay"
	"thinkwire/proxy/internal/reply"
	"thinkwire/proxy/internal/usagelog"
	"thinkwire/stages"
)

// account puts a request into the metrics and the usage log, once f has settled its
// usage if that is not nil, and then leaves.
func (x *exchange) account(record *usagelog.Record, result *reply.Result, f *followUp) {
	defer x.leave()
	if f != nil {
		_ = x.Guard(func() error { f.settle(result); return nil }) // it has logged the panic
	}
	_ = x.Guard(func() error {
		call := cmp.Or(x.call, new(relay.Call)) // there is none if no stage has seen the request
		if x.meter != nil {
			call.Model, call.Answered = x.meter.Model(), x.status == fasthttp.StatusOK
		}
		x.addResult(record, call, result)
		defer x.proxy.metrics.observe(record, call, result)
		if x.config.UsageLog != "" {
			x.proxy.usageLog.Write(record)
		}
		if log := x.proxy.log; log.Enabled(context.Background(), slog.LevelDebug) {
			log.Debug("request", "request_id", record.RequestID, "record", record)
		}
		return nil
	})
}

// newRecord returns what the request itself says. It must be called while fasthttp still has that.
func (x *exchange) newRecord() *usagelog.Record {
	header := &x.ctx.Request.Header
	r := &usagelog.Record{
		Time: x.began.UTC(), ID: x.id, RequestID: x.requestID, Route: x.route.api.Route,
		Key: orNull(keyHash(header, x.config.Keys)), Team: orNull(x.team), Headers: map[string]string{}, Status: x.status,
	}
	for _, name := range x.config.UsageLogHeaders {
		if value := header.Peek(name); value != nil {
			r.Headers[name] = clip(value)
		}
	}
	return r
}

func (x *exchange) addResult(r *usagelog.Record, call *relay.Call, result *reply.Result) {
	if result.Aborted {
		x.record(outcomeUpstreamError, nil)
	}
	u, trace := result.Usage, &call.Trace
	r.ResponseID, r.Model, r.Outcome, r.FinishReason = orNull(result.ID), clip(call.Model), cmp.Or(x.outcome, outcomeOK), orNull(result.FinishReason)
	r.PromptTokens, r.CachedTokens, r.CompletionTokens, r.ReasoningTokens = count(u.Prompt), count(u.Cached), count(u.Generated()), count(u.Reasoning)
	if r.Estimated, r.Why = u.Doubt != "", orNull(string(u.Doubt)); u.Counted {
		r.Source = orNull(trace.Source)
	}
	r.Format, r.FormatFrom, r.StartFrom, r.SplitBy = orNull(trace.Format), orNull(trace.FormatFrom), orNull(trace.Start.From), orNull(trace.SplitBy)
	if r.StartFrom != nil {
		if r.Start = new("outside"); trace.Start.Inside {
			r.Start = new("inside")
		}
	}
	if r.ToolCalls, r.Actions = result.Calls, []string{}; trace.Withheld {
		r.Actions = append(r.Actions, "withheld")
	}
	r.Actions = append(r.Actions, trace.Actions...)
	r.FirstTokenMs, r.FirstAnswerMs, r.DurationMs = x.millisecondsTo(result.FirstToken), x.millisecondsTo(result.FirstAnswer), *x.millisecondsTo(time.Now())
}

func (x *exchange) millisecondsTo(t time.Time) *float64 {
	if t.IsZero() {
		return nil
	}
	return new(float64(t.Sub(x.began).Microseconds()) / 1000)
}

// keyHash tells callers apart without giving their key away.
func keyHash(header *fasthttp.RequestHeader, keys *config.Keys) string {
	key := keyOf(header, keys)
	if len(key) == 0 {
		return ""
	}
	sum := sha256.Sum256(key)
	return hex.EncodeToString(sum[:8])
}

// keyOf prefers a key that the config knows to whatever else came with it.
func keyOf(header *fasthttp.RequestHeader, keys *config.Keys) []byte {
	if keys != nil {
		if known := keys.FirstKnown(secretsOf(header)); known != nil {
			return known
		}
	}
	key := header.Peek(fasthttp.HeaderAuthorization)
	if scheme, token, found := bytes.Cut(key, []byte(" ")); found && bytes.EqualFold(scheme, []byte("Bearer")) {
		key = bytes.TrimSpace(token)
	}
	if len(key) == 0 {
		return header.Peek(headerAPIKey)
	}
	return key
}

// clip bounds what a client can put into a log line.
func clip[T string | []byte](text T) string {
	const most = 256
	return strings.Clone(strings.ToValidUTF8(string(text[:min(len(text), most)]), ""))
}

func count(n int) *int {
	if n == stages.Unknown {
		return nil
	}
	return &n
}

func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
