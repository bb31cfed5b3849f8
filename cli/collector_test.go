package cli

import "testing"

func TestTheCollectorHasHeadroomOrAQuarter(t *testing.T) {
	for inUse, want := range map[uint64]int{0: 300, 6 << 20: 200, 24 << 20: 50, 1 << 30: 25} {
		if got := percentFor(inUse); got != want {
			t.Errorf("with %d bytes in use GOGC is %d, want %d", inUse, got, want)
		}
	}
}
