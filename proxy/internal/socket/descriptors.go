package socket

import (
	"errors"
	"math"
	"net"
	"strings"
	"syscall"
)

// DescriptorLimit returns how many files the process may have open. Go has raised that as far as it goes.
func DescriptorLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}

// IsExhausted reports whether err is that the process or the system has no descriptor left.
func IsExhausted(err error) bool {
	if dns, ok := errors.AsType[*net.DNSError](err); ok { // which keeps only the text of its cause
		return strings.Contains(dns.Err, syscall.EMFILE.Error())
	}
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}
