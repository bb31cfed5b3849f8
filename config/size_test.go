package config

import "testing"

func TestMemoryIsAutoOrAnySize(t *testing.T) {
	for text, want := range map[string]Memory{"auto": 0, "Auto": 0, "512MiB": 512 << 20, "1.5 GiB": 3 << 29, "64GB": 64e9} {
		if got, err := parseMemory(text); got != want || err != nil {
			t.Errorf("%s is %v, %v; want %v", text, got, err, want)
		}
	}
}
