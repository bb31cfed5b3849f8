// Package process measures the CPU time and memory of other processes.
package process

import (
	"fmt"
	"time"
)

const sampleInterval = 50 * time.Millisecond

// A Cost is what a process and its descendants used while they were watched.
type Cost struct {
	// CPU is user plus system time.
	CPU time.Duration `json:"cpu_ns"`
	// MemoryGrowth is the peak resident size, less that when the meter was made.
	MemoryGrowth int64 `json:"memory_growth_bytes"`
}

// A Meter watches a process and its descendants, such as nginx's workers.
type Meter struct {
	pid int
	// idle is measured once, before any load. A process keeps the memory of
	// one round, so the next would seem to need none.
	idle int64
}

// NewMeter notes the size of a process that is at rest.
func NewMeter(pid int) (*Meter, error) {
	pids, err := family(pid)
	if err != nil {
		return nil, err
	}
	return &Meter{pid: pid, idle: totalResident(pids)}, nil
}

// Start begins a measurement, which the returned function ends. That fails if
// one of the processes has ended meanwhile, since its CPU time went with it.
func (m *Meter) Start() (stop func() (Cost, error), err error) {
	pids, err := family(m.pid)
	if err != nil {
		return nil, err
	}
	before, err := totalCPU(pids)
	if err != nil {
		return nil, err
	}
	done, peak := make(chan struct{}), make(chan int64)
	go func() { peak <- peakResident(pids, done) }()
	return func() (Cost, error) {
		close(done)
		growth := max(<-peak-m.idle, 0)
		after, err := totalCPU(pids)
		if err != nil {
			return Cost{}, err
		}
		return Cost{CPU: after - before, MemoryGrowth: growth}, nil
	}, nil
}

func peakResident(pids []int, done <-chan struct{}) int64 {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	var peak int64
	for {
		select {
		case <-ticker.C:
			peak = max(peak, totalResident(pids))
		case <-done:
			return max(peak, totalResident(pids))
		}
	}
}

func totalResident(pids []int) int64 {
	var total int64
	for _, pid := range pids {
		total += resident(pid)
	}
	return total
}

func totalCPU(pids []int) (time.Duration, error) {
	var total time.Duration
	for _, pid := range pids {
		cpu, err := CPU(pid)
		if err != nil {
			return 0, fmt.Errorf("cannot read the CPU time of process %d, which may have ended: %w", pid, err)
		}
		total += cpu
	}
	return total, nil
}
