package stages

import "fmt"

// A Size is a number of bytes. As an option it is written like 64MiB.
type Size int64

// String gives s in the largest binary unit that divides it.
func (s Size) String() string {
	for i, unit := range []string{"GiB", "MiB", "KiB"} {
		if scale := Size(1<<30) >> (10 * i); s%scale == 0 {
			return fmt.Sprintf("%d%s", s/scale, unit)
		}
	}
	return fmt.Sprintf("%d bytes", int64(s))
}

// MarshalText has a printed config show s with its unit.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }
