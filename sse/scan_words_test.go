package sse

import (
	"bytes"
	"encoding/json"
	"testing"
)

func TestEveryByteAtEveryPlaceInAString(t *testing.T) {
	for _, filler := range []string{"a", " ", "!", "#", "]", "\xff"} {
		for c := range 256 {
			for at := 1; at <= 20; at++ {
				src := append(append([]byte(`"`), bytes.Repeat([]byte(filler), 20)...), '"')
				if src[at] = byte(c); (Check(src, 0) == nil) != json.Valid(src) {
					t.Fatalf("%q: got %v", src, Check(src, 0))
				}
			}
		}
	}
}
