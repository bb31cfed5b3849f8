package process

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// CPU returns the user and system time of all threads of a process. It reads
// the process's clock, because /proc counts in ticks of 10 ms.
func CPU(pid int) (time.Duration, error) {
	const schedulerClock = 2
	clock := int32(^pid<<3 | schedulerClock) // what clock_getcpuclockid(3) computes
	var now unix.Timespec
	if err := unix.ClockGettime(clock, &now); err != nil {
		return 0, err
	}
	return time.Duration(now.Nano()), nil
}

// resident returns the resident size of a process, or 0 if it has ended.
func resident(pid int) int64 {
	stat, _ := readStat(pid)
	return stat.residentPages * int64(os.Getpagesize())
}

// family returns root and all its descendants.
func family(root int) ([]int, error) {
	if _, ok := readStat(root); !ok {
		return nil, fmt.Errorf("there is no process %d", root)
	}
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	children := make(map[int][]int)
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if stat, ok := readStat(pid); ok {
				children[stat.parent] = append(children[stat.parent], pid)
			}
		}
	}
	pids := []int{root}
	for i := 0; i < len(pids); i++ {
		pids = append(pids, children[pids[i]]...)
	}
	return pids, nil
}

type stat struct {
	parent        int
	residentPages int64
}

func readStat(pid int) (stat, bool) {
	line, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return stat{}, false
	}
	return parseStat(line)
}

// parseStat reads the format of proc_pid_stat(5). Fields are counted from the
// end of the command's name, which may hold spaces and brackets.
func parseStat(line []byte) (stat, bool) {
	const parentField, residentField = 1, 21
	fields := bytes.Fields(line[bytes.LastIndexByte(line, ')')+1:])
	if len(fields) <= residentField {
		return stat{}, false
	}
	parent, errParent := strconv.Atoi(string(fields[parentField]))
	pages, errPages := strconv.ParseInt(string(fields[residentField]), 10, 64)
	return stat{parent, pages}, errParent == nil && errPages == nil
}
