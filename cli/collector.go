package cli

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// The garbage that may gather between collections is a quarter of what is in use, or
// headroom if that is more. One GOGC cannot say so: a low one has a proxy with few streams
// collect every few requests, and a high one makes each of many streams much larger.
const (
	headroom     = 12 << 20
	leastPercent = 25
	mostPercent  = 300 // at which the runtime's own smallest heap is headroom
)

// paceCollector sets GOGC, and has itself called again after the next collection.
func paceCollector() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(samples)
	debug.SetGCPercent(percentFor(samples[0].Value.Uint64() + samples[1].Value.Uint64()))
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}

func percentFor(inUse uint64) int {
	return int(min(max(100*headroom/max(inUse, 1), leastPercent), mostPercent))
}
