package proxy

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/VictoriaMetrics/metrics"

	"thinkwire/proxy/internal/memory"
	"thinkwire/proxy/internal/relay"
	"thinkwire/proxy/internal/reply"
	"thinkwire/proxy/internal/usagelog"
)

// A model's name becomes a label once the backend has answered 200 to it, and
// only up to maxModelLabels, as some backends answer to any name.
const (
	maxModelLabels = 100
	otherModel     = "other"
)

var (
	secondsBuckets = []float64{.01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800}
	tokenBuckets   = []float64{0, 16, 64, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 131072}
)

// finishes has chat's word for each API's reasons to end a reply.
var finishes = map[string]string{
	"stop": "stop", "end_turn": "stop", "stop_sequence": "stop", "completed": "stop",
	"length": "length", "max_tokens": "length", "max_output_tokens": "length",
	"tool_calls": "tool_calls", "function_call": "tool_calls", "tool_use": "tool_calls",
	"content_filter": "content_filter", "refusal": "content_filter",
}

// families holds the type and help text of each metric that is served. The library
// writes neither unless a switch is set for the whole process, and no text even then.
var families = map[string]string{
	"thinkwire_requests_total":             "counter Requests on the handled routes.",
	"thinkwire_tokens_total":               "counter Tokens; cached is part of prompt, and reasoning of completion.",
	"thinkwire_team_tokens_total":          "counter The same tokens, for the callers that keys names.",
	"thinkwire_actions_total":              "counter Requests in which a stage did something, by what it did.",
	"thinkwire_finishes_total":             "counter Replies, by why they ended.",
	"thinkwire_replies_total":              "counter Counted replies, by how they were counted.",
	"thinkwire_tool_calls_total":           "counter Tool calls that were sent, by who found them.",
	"thinkwire_unparsed_calls_total":       "counter Markup that began like a tool call, was none, and stayed text.",
	"thinkwire_history_turns_total":        "counter Turns of a tool loop that came back without their reasoning, by whether it was restored.",
	"thinkwire_lookup_failures_total":      "counter Look-ups of the proxy's own that failed.",
	"thinkwire_usage_log_dropped_total":    "counter Usage log lines that could not be written.",
	"thinkwire_usage_log_queued_bytes":     "gauge Usage log lines that wait to be written.",
	"thinkwire_active_requests":            "gauge Requests under way, on any route.",
	"thinkwire_overload_refusals_total":    "counter Requests that got 503 because they did not fit.",
	"thinkwire_memory_held_bytes":          "gauge What requests and replies hold of limits.memory.",
	"thinkwire_memory_limit_bytes":         "gauge What they may hold.",
	"thinkwire_config_reload_ok":           "gauge 1 unless the last reload of the config failed.",
	"thinkwire_first_token_seconds":        "histogram Time to the first generated token.",
	"thinkwire_first_answer_token_seconds": "histogram Time to the first token of the answer.",
	"thinkwire_reasoning_tokens":           "histogram Reasoning tokens in a reply.",

	"process_cpu_seconds_total":     "counter CPU time used.",
	"process_resident_memory_bytes": "gauge Resident memory.",
	"process_open_fds":              "gauge Open file descriptors.",
	"process_max_fds":               "gauge The limit on file descriptors.",
	"process_start_time_seconds":    "gauge When the process started.",
	"go_goroutines":                 "gauge Goroutines.",
	"go_memstats_heap_inuse_bytes":  "gauge Heap memory in use.",
}

type metricSet struct {
	set             *metrics.Set
	lookupFailures  *metrics.Counter
	usageLogDropped *metrics.Counter
	overloads       map[overload]*metrics.Counter
	reloadOK        atomic.Bool

	mu     sync.Mutex
	models map[string]bool
}

func newMetricSet(active func() int, budget *memory.Budget) *metricSet {
	m := &metricSet{set: metrics.NewSet(), models: map[string]bool{}}
	m.lookupFailures = m.set.NewCounter("thinkwire_lookup_failures_total")
	m.usageLogDropped = m.set.NewCounter("thinkwire_usage_log_dropped_total")
	m.set.NewGauge("thinkwire_active_requests", func() float64 { return float64(active()) })
	m.set.NewGauge("thinkwire_memory_held_bytes", func() float64 { held, _ := budget.Usage(); return float64(held) })
	m.set.NewGauge("thinkwire_memory_limit_bytes", func() float64 { _, limit := budget.Usage(); return float64(limit) })
	m.overloads = map[overload]*metrics.Counter{}
	for _, limit := range []overload{limitRequests, limitMemory, limitDescriptors} {
		m.overloads[limit] = m.set.NewCounter(`thinkwire_overload_refusals_total{limit="` + string(limit) + `"}`)
	}
	m.reloadOK.Store(true)
	m.set.NewGauge("thinkwire_config_reload_ok", func() float64 {
		if m.reloadOK.Load() {
			return 1
		}
		return 0
	})
	return m
}

func (m *metricSet) observe(r *usagelog.Record, call *relay.Call, result *reply.Result) {
	model := `model="` + m.label(r.Model, call.Answered) + `"`
	add := func(name, labels string, n int) {
		if n > 0 {
			m.set.GetOrCreateCounter(name + "{" + model + labels + "}").Add(n)
		}
	}
	add("thinkwire_tool_calls_total", `,by="proxy"`, result.MadeCalls)
	add("thinkwire_tool_calls_total", `,by="backend"`, result.Calls-result.MadeCalls)
	for _, action := range r.Actions {
		add("thinkwire_actions_total", `,action="`+labelValue(action)+`"`, 1)
	}
	if r.FinishReason != nil {
		reason := cmp.Or(finishes[*r.FinishReason], "other")
		if *r.FinishReason == "completed" && r.ToolCalls > 0 {
			reason = "tool_calls"
		}
		add("thinkwire_finishes_total", `,reason="`+reason+`"`, 1)
	}
	add("thinkwire_unparsed_calls_total", "", call.Trace.NotCalls)
	add("thinkwire_history_turns_total", `,result="restored"`, call.Trace.Restored)
	add("thinkwire_history_turns_total", `,result="missed"`, call.Trace.Missed)
	m.set.GetOrCreateCounter(fmt.Sprintf(`thinkwire_requests_total{route=%q,%s,outcome=%q}`, r.Route, model, r.Outcome)).Inc()
	for kind, tokens := range map[string]*int{
		"prompt": r.PromptTokens, "cached": r.CachedTokens, "completion": r.CompletionTokens, "reasoning": r.ReasoningTokens,
	} {
		if tokens != nil {
			m.set.GetOrCreateCounter(fmt.Sprintf(`thinkwire_tokens_total{%s,kind=%q}`, model, kind)).Add(*tokens)
			if r.Team != nil {
				m.set.GetOrCreateCounter(fmt.Sprintf(`thinkwire_team_tokens_total{team="%s",%s,kind=%q}`, labelValue(*r.Team), model, kind)).Add(*tokens)
			}
		}
	}
	histogram := func(name string, buckets []float64, value float64) {
		m.set.GetOrCreatePrometheusHistogramExt(name+"{"+model+"}", buckets).Update(value)
	}
	if r.FirstTokenMs != nil {
		histogram("thinkwire_first_token_seconds", secondsBuckets, *r.FirstTokenMs/1000)
	}
	if r.FirstAnswerMs != nil {
		histogram("thinkwire_first_answer_token_seconds", secondsBuckets, *r.FirstAnswerMs/1000)
	}
	if r.ReasoningTokens != nil {
		histogram("thinkwire_reasoning_tokens", tokenBuckets, float64(*r.ReasoningTokens))
		m.set.GetOrCreateCounter(fmt.Sprintf(`thinkwire_replies_total{%s,source=%q,exact="%t",start_from=%q}`,
			model, orNone(r.Source), !r.Estimated, orNone(r.StartFrom))).Inc()
	}
}

func orNone(text *string) string {
	if text == nil {
		return "none"
	}
	return *text
}

// label returns a model's name as a label's value.
func (m *metricSet) label(model string, answered bool) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if answered && model != "" && len(m.models) < maxModelLabels {
		m.models[model] = true
	}
	if !m.models[model] {
		return otherModel
	}
	return labelValue(model)
}

// labelValue replaces what would need an escape, as the library checks labels by their quotes.
func labelValue(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r == '"' || r == '\\' {
			return '_'
		}
		return r
	}, text)
}

func (m *metricSet) write(w io.Writer) {
	var samples, out bytes.Buffer
	m.set.WritePrometheus(&samples)
	metrics.WriteProcessMetrics(&samples)
	metrics.WriteFDMetrics(&samples)

	// The set is sorted by name, so a family's samples are together.
	last := ""
	for line := range strings.Lines(samples.String()) {
		name := line[:max(strings.IndexAny(line, "{ "), 0)]
		family := strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(name, "_bucket"), "_sum"), "_count")
		described, listed := families[family]
		if !listed {
			continue
		}
		if kind, help, _ := strings.Cut(described, " "); family != last {
			fmt.Fprintf(&out, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", family, help, kind)
		}
		out.WriteString(line)
		last = family
	}
	_, _ = out.WriteTo(w) // into the response's buffer
}
