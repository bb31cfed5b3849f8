package config

import (
	"fmt"
	"strconv"
	"strings"
)

// A Size is a number of bytes, written like 64MiB.
type Size int

// maxSize keeps offsets within what package sse can address.
const maxSize = 1 << 30

var units = map[string]float64{
	"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
}

func parseSize(text string) (Size, error) {
	unit := strings.TrimLeft(text, "0123456789.")
	number, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
	scale, known := units[strings.ToLower(strings.TrimSpace(unit))]
	if err != nil || !known {
		return 0, fmt.Errorf("%q is not a size, such as 512KiB or 64MiB", text)
	}
	size := number * scale
	if size < 1 || size > maxSize {
		return 0, fmt.Errorf("%s is not between 1 byte and %v", text, Size(maxSize))
	}
	return Size(size), nil
}

// String gives s in the largest binary unit that divides it.
func (s Size) String() string {
	for _, unit := range []string{"GiB", "MiB", "KiB"} {
		if scale := Size(units[strings.ToLower(unit)]); s%scale == 0 {
			return fmt.Sprintf("%d%s", s/scale, unit)
		}
	}
	return fmt.Sprintf("%d bytes", int(s))
}
