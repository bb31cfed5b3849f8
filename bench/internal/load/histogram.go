package load

import (
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// longest is where a histogram's range ends; longer times count as this one.
const longest = 24 * time.Hour

// A Distribution describes a set of times, each to three significant digits.
type Distribution struct {
	Count int64         `json:"count"`
	P50   time.Duration `json:"p50_ns"`
	P90   time.Duration `json:"p90_ns"`
	P99   time.Duration `json:"p99_ns"`
	Max   time.Duration `json:"max_ns"`
}

type histogram struct{ values *hdrhistogram.Histogram }

func newHistogram() histogram { return histogram{hdrhistogram.New(1, int64(longest), 3)} }

func (h histogram) add(times ...time.Duration) {
	for _, t := range times {
		_ = h.values.RecordValue(int64(min(max(t, 0), longest))) // fails only out of range
	}
}

// addSpan ignores an end that never came.
func (h histogram) addSpan(start, end time.Time) {
	if !end.IsZero() {
		h.add(end.Sub(start))
	}
}

func (h histogram) merge(other histogram) { h.values.Merge(other.values) }

func (h histogram) distribution() Distribution {
	if h.values.TotalCount() == 0 {
		return Distribution{}
	}
	at := func(percentile float64) time.Duration { return time.Duration(h.values.ValueAtQuantile(percentile)) }
	return Distribution{Count: h.values.TotalCount(), P50: at(50), P90: at(90), P99: at(99), Max: at(100)}
}
