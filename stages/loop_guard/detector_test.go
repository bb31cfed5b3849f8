package loopguard

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func lines(n int, line func(i int) string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(line(i) + "\n")
	}
	return text.String()
}

var vocabulary = strings.Fields("the a so but wait maybe answer is not then we have it this that check again first case sum of if")

// prose returns n words of one token each, in which nothing repeats but by chance.
func prose(seed uint64, n int) string {
	random, words := rand.New(rand.NewPCG(seed, 0)), make([]string, n)
	for i := range words {
		words[i] = vocabulary[random.IntN(len(vocabulary))]
	}
	return strings.Join(words, " ") + " "
}

func TestLoopsAreEndedWithinAThousandTokens(t *testing.T) {
	for _, tc := range []struct {
		name   string
		tokens int // in a round, roughly
		round  func(i int) string
	}{
		{"a phrase", 4, func(int) string { return "Wait, no." }},
		{"a paragraph", 100, func(int) string { return prose(1, 99) }},
		{"a page", 300, func(int) string { return prose(2, 299) }},
		{"a counter", 15, func(i int) string { return fmt.Sprintf("Step %d: let me check the answer once more, slowly.", 10+i) }},
		{"a counter in tens", 35, func(i int) string { return fmt.Sprintf("After %d tries, %s", 100+10*i, prose(3, 28)) }},
		{"a word that varies", 31, func(i int) string { return prose(4, 15) + prose(uint64(i), 1) + prose(5, 14) }},
		{"a phrase of varying length", 43, func(i int) string { return prose(6, 20) + prose(uint64(i), 1+i%2) + prose(7, 20) }},
		{"arithmetic", 13, func(int) string { return "12 + 35 - 4 = 43" }},
		{"Chinese", 10, func(int) string { return "等等，让我再检查一下这个答案。" }},
		{"Russian", 10, func(int) string { return "Подожди, давай проверим ещё раз." }},
		{"ellipses", 3, func(int) string { return "… … …" }},
		{"punctuation", 1, func(int) string { return "." }},
	} {
		before, d := prose(0, 5000), &detector{patience: defaultTokens}
		switch rounds := 1000 / tc.tokens; {
		case d.loops([]byte(before + lines(rounds/3, tc.round))):
			t.Errorf("%s is ended too soon", tc.name)
		case !d.loops([]byte(before + lines(rounds, tc.round) + prose(8, 10))):
			t.Errorf("%s is not ended", tc.name)
		}
	}
}

func TestRunsWithoutABreakAreEnded(t *testing.T) {
	for _, run := range []string{"9", "ab", "!", "\n", "é", "😀", "0, ", "\xff"} {
		if d := (&detector{patience: defaultTokens}); !d.loops([]byte(strings.Repeat(run, 30_000))) {
			t.Errorf("%q is not ended", run)
		}
	}
}

func hanoi(disks, from, to int) string {
	if disks == 0 {
		return ""
	}
	spare := 6 - from - to
	return hanoi(disks-1, from, spare) + fmt.Sprintf("Move disk %d from peg %d to peg %d.\n", disks, from, to) + hanoi(disks-1, spare, to)
}

func TestHonestRepetitionIsLeftAlone(t *testing.T) {
	for name, text := range map[string]string{
		"prose":              prose(0, 200_000),
		"a draft said twice": prose(1, 2000) + prose(1, 2000),
		"a table":            lines(999, func(i int) string { return fmt.Sprintf("| %d | yes | no | no | yes | none |", i) }),
		"an empty grid":      lines(50, func(int) string { return "[" + strings.Repeat("0,", 49) + "0]," }),
		"a grid of marks":    lines(40, func(int) string { return strings.Repeat("❌✅", 20) }),
		"counting":           lines(9999, func(i int) string { return fmt.Sprint(i) }),
		"an enumeration":     lines(999, func(i int) string { return fmt.Sprintf("n = %d: not a square.", i) }),
		"a search": lines(999, func(i int) string {
			return fmt.Sprintf("For n = %d the sum is %d, which is not what we want, so we go on.", i, i*i)
		}),
		"trial division": lines(999, func(i int) string {
			return fmt.Sprintf("1000003 / %d leaves %d, so that is no divisor.", i+2, 1000003%(i+2))
		}),
		"the tower of Hanoi":  hanoi(10, 1, 3),
		"code with a pattern": lines(999, func(i int) string { return fmt.Sprintf("def r%d(self) -> int:\n    return self.registers[%d]\n", i, i) }),
	} {
		if d := (&detector{patience: defaultTokens}); d.loops([]byte(text)) {
			t.Errorf("%s is ended after %d bytes", name, d.read)
		}
	}
}

func FuzzHowTheThoughtIsCutDoesNotMatter(f *testing.F) {
	f.Add("Step 1: wait, 等等 é. ", uint8(3))
	f.Add("0x00, ", uint8(0))
	f.Fuzz(func(t *testing.T, round string, step uint8) {
		thought := []byte(strings.Repeat(round, 60))
		whole, cut := &detector{patience: 40}, &detector{patience: 40}
		for end := 0; end < len(thought); end += int(step) + 1 {
			cut.loops(thought[:end])
		}
		if whole.loops(thought) != cut.loops(thought) || whole.read != cut.read {
			t.Errorf("whole, it stops at %d; in pieces, at %d", whole.read, cut.read)
		}
	})
}

func TestATokenAllocatesNothing(t *testing.T) {
	thought, d, end := []byte(strings.Repeat(prose(0, 2000), 2)), &detector{patience: defaultTokens}, 0
	if n := testing.AllocsPerRun(3000, func() { end += 5; d.loops(thought[:end]) }); n != 0 || d.found {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkAWord(b *testing.B) {
	for _, words := range []int{1000, 100_000} {
		b.Run(fmt.Sprint(words), func(b *testing.B) {
			thought := []byte(prose(0, words))
			for b.Loop() {
				(&detector{patience: defaultTokens}).loops(thought)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*words), "ns/word")
		})
	}
}
