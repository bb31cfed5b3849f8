package toolformat

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

var oneOfEachFamily = []string{"hermes", "kimi_k2", "qwen3_coder", "gemma4", "pythonic", "minimax_m3"}

// tokens are harmless in any format's string.
var tokens = slices.Collect(slices.Chunk([]byte("for i := range n { if total < limit { total += size(i) } } // and so on "), 4))

// midway returns a parser that is within plain text, or within a string of a call.
func midway(f *Format, inCall, stream bool) *Parser {
	p := f.NewReader(testTools, Options{StreamArguments: stream}).NewParser()
	if inCall {
		begun, _, _ := strings.Cut(f.Render(writeCall("CUT")), "CUT")
		_, _ = p.Feed([]byte(begun))
	}
	return p
}

func TestFeedingDoesNotAllocate(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *Format) {
		for _, p := range []*Parser{midway(f, false, false), midway(f, true, false), midway(f, true, true)} {
			allocations := testing.AllocsPerRun(200, func() {
				for _, token := range tokens {
					_, _ = p.Feed(token)
				}
			})
			if allocations > 0 {
				t.Errorf("%v allocations for each line", allocations)
			}
		}
	})
}

func BenchmarkFeed(b *testing.B) {
	for _, name := range oneOfEachFamily {
		for _, place := range []string{"text", "call", "streamed"} {
			b.Run(name+"/"+place, func(b *testing.B) {
				b.ReportAllocs()
				var p *Parser
				for i := 0; b.Loop(); i++ {
					if i%10_000 == 0 {
						p = midway(Lookup(name), place != "text", place == "streamed")
					}
					_, _ = p.Feed(tokens[i%len(tokens)])
				}
			})
		}
	}
}

// BenchmarkHostile shows that time is linear: the rate is the same at both sizes.
func BenchmarkHostile(b *testing.B) {
	for _, name := range oneOfEachFamily {
		f := Lookup(name)
		begun, _, _ := strings.Cut(f.Render(writeCall("CUT")), "CUT")
		for _, input := range []struct{ name, prefix, unit string }{
			{"openers", "", f.usual().first.write(fields{name: "write"})},
			{"open_values", "", begun + "\n"},
			{"fenced", "```\n", begun + "\n"},
			{"stray_backticks", "", "`" + f.Render(writeCall("x")) + "\n"},
			{"quoted_openers", "", f.Render(writeCall(begun)) + "\n"},
		} {
			for _, size := range []int{1 << 20, 4 << 20} {
				text := []byte(input.prefix + strings.Repeat(input.unit, size/len(input.unit)))
				for _, step := range []int{size, 1} {
					b.Run(fmt.Sprintf("%s/%s/%dMiB/by_%d", name, input.name, size>>20, step), func(b *testing.B) {
						b.SetBytes(int64(len(text)))
						for b.Loop() {
							p := f.NewReader(testTools, Options{}).NewParser()
							for chunk := range slices.Chunk(text, step) {
								_, _ = p.Feed(chunk)
							}
							_, _ = p.End(true)
						}
					})
				}
			}
		}
	}
}
