package load

import (
	"fmt"
	"os"
	"runtime"
	"time"

	"thinkwire/bench/internal/process"
)

const (
	probeInterval = 20 * time.Millisecond
	lateAfter     = 5 * time.Millisecond // well above the runtime's timer resolution
	minProbes     = 20                   // fewer say nothing
	maxLateShare  = 0.1
	maxBusyShare  = 0.85
)

// A strain says how hard the generator itself had to work. Late timers show
// what its CPU time cannot: that other processes took the CPU from it.
type strain struct {
	probes, late  int
	cpu, capacity time.Duration
}

// watchStrain calls tick regularly until the returned function is called.
func watchStrain(tick func()) (stop func() strain) {
	done, result := make(chan struct{}), make(chan strain)
	start, cpuBefore := time.Now(), ownCPU()
	go func() {
		var s strain
		for {
			due := time.Now().Add(probeInterval)
			select {
			case <-time.After(probeInterval):
				// A long stall stands for every probe that it swallowed.
				lag := time.Since(due)
				missed := int(lag / probeInterval)
				s.probes += 1 + missed
				if lag > lateAfter {
					s.late += 1 + missed
				}
				tick()
			case <-done:
				s.cpu = ownCPU() - cpuBefore
				s.capacity = time.Since(start) * time.Duration(runtime.GOMAXPROCS(0))
				result <- s
				return
			}
		}
	}()
	return func() strain {
		close(done)
		return <-result
	}
}

// ownCPU returns 0 on a system that cannot tell, which leaves the timers.
func ownCPU() time.Duration {
	cpu, _ := process.CPU(os.Getpid())
	return cpu
}

func (s *strain) add(other strain) {
	s.probes += other.probes
	s.late += other.late
	s.cpu += other.cpu
	s.capacity += other.capacity
}

// warning is empty unless the generator was the bottleneck.
func (s strain) warning() string {
	if s.probes < minProbes {
		return ""
	}
	late, busy := float64(s.late)/float64(s.probes), s.cpu.Seconds()/s.capacity.Seconds()
	if late <= maxLateShare && busy <= maxBusyShare {
		return ""
	}
	return fmt.Sprintf("the generator was a bottleneck, so times and rates understate the target: "+
		"it used %.0f%% of its CPUs, and %.0f%% of its timers were over %v late", 100*busy, 100*late, lateAfter)
}
