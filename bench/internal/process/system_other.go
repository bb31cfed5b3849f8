//go:build !linux

package process

import (
	"errors"
	"fmt"
	"time"
)

// CPU returns the user and system time of a process, on Linux.
func CPU(int) (time.Duration, error) { return 0, errors.ErrUnsupported }

func resident(int) int64 { return 0 }

func family(int) ([]int, error) {
	return nil, fmt.Errorf("measuring a process needs Linux: %w", errors.ErrUnsupported)
}
