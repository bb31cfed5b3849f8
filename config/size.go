package config

import (
	"fmt"
	"strconv"
	"strings"

	"thinkwire/stages"
)

// A Size is a number of bytes, written like 64MiB.
type Size = stages.Size

// A Memory is like a [Size], but of many buffers together. It is 0 for auto.
type Memory int64

const (
	maxSize   = 1 << 30 // keeps offsets within what package sse can address
	minMemory = 1 << 20
	maxMemory = 1 << 50
)

var units = map[string]float64{
	"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
}

func parseSize(text string) (Size, error) {
	size, ok := parseBytes(text)
	switch {
	case !ok:
		return 0, fmt.Errorf("%q is not a size, such as 512KiB or 64MiB", text)
	case size < 1 || size > maxSize:
		return 0, fmt.Errorf("%s is not between 1 byte and %v", text, Size(maxSize))
	}
	return Size(size), nil
}

func parseMemory(text string) (Memory, error) {
	size, ok := parseBytes(text)
	switch {
	case strings.EqualFold(text, "auto"):
		return 0, nil
	case !ok:
		return 0, fmt.Errorf("%q is neither auto nor a size, such as 512MiB or 4GiB", text)
	case size < minMemory:
		return 0, fmt.Errorf("%s is less than %v", text, Memory(minMemory))
	}
	return Memory(min(size, maxMemory)), nil
}

func parseBytes(text string) (size float64, ok bool) {
	unit := strings.TrimLeft(text, "0123456789.")
	number, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
	scale, known := units[strings.ToLower(strings.TrimSpace(unit))]
	return number * scale, err == nil && known
}

// String gives m in the largest binary unit that divides it.
func (m Memory) String() string { return Size(m).String() }
