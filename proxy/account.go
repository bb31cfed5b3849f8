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

	"thinkwire/proxy/internal/relay"
	"thinkwire/proxy/internal/reply"
	"thinkwire/proxy/internal/usagelog"
	"thinkwire/stages"
)

// account puts a request on a handled route into the metrics and the usage log.
func (x *exchange) account(result *reply.Result) {
	call := cmp.Or(x.call, new(relay.Call)) // there is none if the request was not read
	if result.Aborted {
		x.record(outcomeUpstreamError, nil)
	}
	record := x.newRecord(call, result)
	defer x.proxy.metrics.observe(record, call, result)
	if x.config.UsageLog != "" {
		x.proxy.usageLog.Write(record)
	}
	if log := x.proxy.log; log.Enabled(context.Background(), slog.LevelDebug) {
		log.Debug("request", "request_id", record.RequestID, "record", record)
	}
}

func (x *exchange) newRecord(call *relay.Call, result *reply.Result) *usagelog.Record {
	header, u := &x.ctx.Request.Header, result.Usage
	r := &usagelog.Record{
		Time: x.began.UTC(), ID: x.id, RequestID: x.requestID(), ResponseID: orNull(result.ID),
		Route: x.route.api.Route, Model: clip(call.Model), Key: orNull(keyHash(header)), Headers: map[string]string{}, Actions: []string{},
		Status: x.status, Outcome: cmp.Or(x.outcome, outcomeOK), FinishReason: orNull(result.FinishReason),

		PromptTokens: count(u.Prompt), CachedTokens: count(u.Cached),
		CompletionTokens: count(u.Generated()), ReasoningTokens: count(u.Reasoning),
		Estimated: u.Doubt != "", Why: orNull(string(u.Doubt)),

		Format: orNull(call.Trace.Format), FormatFrom: orNull(call.Trace.FormatFrom),
		StartFrom: orNull(call.Trace.Start.From), SplitBy: orNull(call.Trace.SplitBy),

		ToolCalls: result.Calls,

		FirstTokenMs: x.millisecondsTo(result.FirstToken), FirstAnswerMs: x.millisecondsTo(result.FirstAnswer),
		DurationMs: *x.millisecondsTo(time.Now()),
	}
	if call.Trace.Withheld {
		r.Actions = append(r.Actions, "withheld")
	}
	r.Actions = append(r.Actions, call.Trace.Actions...)
	if u.Counted {
		r.Source = orNull(call.Trace.Source)
	}
	if r.StartFrom != nil {
		if r.Start = new("outside"); call.Trace.Start.Inside {
			r.Start = new("inside")
		}
	}
	for _, name := range x.config.UsageLogHeaders {
		if value := header.Peek(name); value != nil {
			r.Headers[name] = clip(value)
		}
	}
	return r
}

func (x *exchange) millisecondsTo(t time.Time) *float64 {
	if t.IsZero() {
		return nil
	}
	return new(float64(t.Sub(x.began).Microseconds()) / 1000)
}

// keyHash tells callers apart without giving their key away.
func keyHash(header *fasthttp.RequestHeader) string {
	key := header.Peek(fasthttp.HeaderAuthorization)
	if scheme, token, found := bytes.Cut(key, []byte(" ")); found && bytes.EqualFold(scheme, []byte("Bearer")) {
		key = bytes.TrimSpace(token)
	}
	if len(key) == 0 {
		key = header.Peek(headerAPIKey)
	}
	if len(key) == 0 {
		return ""
	}
	sum := sha256.Sum256(key)
	return hex.EncodeToString(sum[:8])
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
