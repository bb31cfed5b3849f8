package bill

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"

	"thinkwire/config"
	"thinkwire/sse"
)

// line returns a line of a log, with members in place of the usual ones.
func line(id, members string) string {
	usual := fmt.Sprintf(`{"v":1,"time":"2026-12-01T00:00:00Z","id":%q,"model":"m","outcome":"ok","estimated":false,`+
		`"prompt_tokens":10,"cached_tokens":null,"completion_tokens":5,"reasoning_tokens":2}`, id)
	return gjson.Get("["+usual+",{"+members+"}]", "@join").Raw + "\n"
}

func read(t testing.TB, by, month string, logs ...string) (b *Bill, problems []string) {
	t.Helper()
	b, err := New(strings.Split(by, ","), month)
	if err != nil {
		t.Fatal(err)
	}
	for _, log := range logs {
		b.Read(strings.NewReader(log), func(line int, problem error) { problems = append(problems, fmt.Sprint(line, ": ", problem)) })
	}
	return b, problems
}

func pricesOf(t *testing.T, models string) *config.Prices {
	t.Helper()
	prices, err := config.ParsePrices("", []byte("models: "+models))
	if err != nil {
		t.Fatal(err)
	}
	return &prices
}

func written(t testing.TB, write func(io.Writer) error) string {
	t.Helper()
	var out strings.Builder
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// rowsOf returns the CSV without its heading.
func rowsOf(t *testing.T, b *Bill, prices *config.Prices) string {
	t.Helper()
	_, rows, _ := strings.Cut(written(t, b.Statement(prices).WriteCSV), "\n")
	return rows
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

// releaseLog returns what the first release wrote in front of vLLM. It has all three
// APIs, two refusals, and a whole reply and a stream whose clients left.
func releaseLog(t testing.TB) string {
	log, err := os.ReadFile("testdata/release.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	return string(log)
}

func TestTheReleasesLogInEveryForm(t *testing.T) {
	const want = "" +
		",,1,0,0,11,0,3,3,0.0000069,0.00,\n" +
		",research,4,0,0,38,0,40,20,0.0000594,0.00,\n" +
		",support,4,0,1,22,0,30,12,0.0000426,0.00,\n"
	log := releaseLog(t)
	lines := slices.Collect(strings.Lines(log))
	head, tail := strings.Join(lines[:4], ""), strings.Join(lines[4:], "")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(log)
	for name, logs := range map[string][]string{
		"plain":                  {log},
		"rotated":                {gzipped(head), "", tail},
		"gzipped files joined":   {gzipped(head) + gzipped(tail)},
		"overlapping":            {log, gzipped(tail), strings.ReplaceAll(head, `,"`, `, "`)},
		"CRLF and blank lines":   {strings.ReplaceAll(log, "\n", "\r\n \r\n")},
		"no last line break":     {strings.TrimSpace(log)},
		"joined, each with mark": {"\ufeff" + head + "\ufeff" + tail},
		"UTF-16":                 {utf16},
	} {
		b, problems := read(t, "team,header:x-team", "2026-12", logs...)
		if got := rowsOf(t, b, pricesOf(t, "[{match: opened, price: {prompt: 0.30, completion: 1.20}}]")); got != want || problems != nil {
			t.Errorf("%s: %q\n%s", name, problems, got)
		}
	}
}

func TestSums(t *testing.T) {
	const price = "[{match: m, price: {prompt: 0.1, cached: 0.01, completion: 0.2}}, {match: free, price: {prompt: 0, completion: 0}}]"
	const millions = `"prompt_tokens":1000000,"completion_tokens":1000000`
	for _, tc := range []struct{ name, by, month, log, want string }{
		{"decimals are exact", "model", "", line("a", millions), "m,1,0,0,1000000,0,1000000,2,0.30,0.00,\n"},
		{"cached is part of prompt", "model", "", line("a", millions+`,"cached_tokens":500000`), "m,1,0,0,1000000,500000,1000000,2,0.255,0.00,\n"},
		{"and never more", "model", "", line("a", `"cached_tokens":99`), "m,1,0,0,10,10,5,2,0.0000011,0.00,\n"},
		{"estimates are shown apart", "model", "", line("a", millions) + line("b", `"estimated":true`), "m,2,1,0,1000010,0,1000005,4,0.300002,0.000002,\n"},
		{"what is known of an uncounted request is added", "model", "", line("a", `"prompt_tokens":null`), "m,1,0,1,0,0,5,2,0.000001,0.00,\n"},
		{"an embedding is counted", "team", "", line("a", `"team":"t","tool_calls":0,"completion_tokens":0,"reasoning_tokens":null`),
			"t,1,0,0,10,0,0,0,0.000001,0.00,\n"},
		{"no price is not free", "key", "", line("a", "") + line("b", `"model":"y"`) + line("c", `"model":"x"`) + line("d", `"key":"k","model":"free"`),
			",3,0,0,30,0,15,6,,,\"x, y\"\nk,1,0,0,10,0,5,2,0.00,0.00,\n"},
		{"days and months are in UTC", "day", "2026-12",
			line("a", `"time":"2026-12-01T00:30:00+01:00"`) + line("b", "") + line("c", `"time":"2027-01-01T00:59:59.9+01:00"`) + line("d", `"time":"2027-01-01T00:00:00Z"`),
			"2026-12-01,1,0,0,10,0,5,2,0.000002,0.00,\n2026-12-31,1,0,0,10,0,5,2,0.000002,0.00,\n"},
		{"names do not run together", "team,key", "", line("a", `"team":"ab"`) + line("b", `"team":"a","key":"b"`),
			"a,b,1,0,0,10,0,5,2,0.000002,0.00,\nab,,1,0,0,10,0,5,2,0.000002,0.00,\n"},
	} {
		b, problems := read(t, tc.by, tc.month, tc.log)
		if got := rowsOf(t, b, pricesOf(t, price)); got != tc.want || problems != nil {
			t.Errorf("%s: %q\ngot  %swant %s", tc.name, problems, got, tc.want)
		}
	}
}

func TestABadLineIsReportedAndTheRestAdded(t *testing.T) {
	for _, tc := range []struct {
		bad, says string
		requests  int64
	}{
		{line("x", "")[:60] + "\n", "is torn", 2},
		{line("x", "")[:60] + line("y", ""), "still added: 1", 3},
		{"\x00\x00" + strings.TrimSpace(line("x", "")) + line("y", ""), "still added: 2", 4},
		{`{"level":"INFO"}` + "\n", "no version", 2},
		{strings.Repeat("[", 1000) + "\n", "too deeply", 2},
		{strings.Repeat("x", 3*maxLine) + "\n", "longer than", 2},
		{`{"v":1}` + "\n", `"id" must be`, 2},
		{line("x", `"v":2`), "newer thinkwire", 2},
		{line("x", `"time":"today"`), `"time" must be`, 2},
		{line("x", `"team":7`), `"team" must be`, 2},
		{line("x", `"estimated":"true"`), `"estimated" must be`, 2},
		{line("x", `"prompt_tokens":-1`), `"prompt_tokens" must be`, 2},
		{line("x", `"cached_tokens":"1"`), `"cached_tokens" must be`, 2},
		{line("x", `"completion_tokens":9223372036854775807`), `"completion_tokens" must be`, 2},
		{line("a", `"prompt_tokens":11`), "same id", 2},
	} {
		b, problems := read(t, "model", "", line("a", "")+tc.bad+line("b", ""))
		got := b.Statement(nil).total
		if len(problems) != 1 || !strings.HasPrefix(problems[0], "2: ") || !strings.Contains(problems[0], tc.says) ||
			got.requests != tc.requests || got.tokens.prompt != 10*tc.requests {
			t.Errorf("%s: %d requests, %q", tc.says, got.requests, problems)
		}
	}
}

func TestAFileThatBreaksOff(t *testing.T) {
	whole := gzipped(line("a", "") + line("b", ""))
	for name, tc := range map[string]struct {
		log      io.Reader
		line     int
		requests int64
	}{
		"in its header":  {strings.NewReader(whole[:5]), 1, 0},
		"in its trailer": {strings.NewReader(whole[:len(whole)-3]), 3, 2},
		"by an error":    {io.MultiReader(strings.NewReader(line("a", "")), iotest.ErrReader(os.ErrPermission)), 2, 1},
	} {
		b, _ := read(t, "model", "")
		var lines []int
		b.Read(tc.log, func(line int, _ error) { lines = append(lines, line) })
		if got := b.Statement(nil).total.requests; got != tc.requests || !slices.Equal(lines, []int{tc.line}) {
			t.Errorf("%s: %d requests, and problems at %v", name, got, lines)
		}
	}
}

func TestNamesStayText(t *testing.T) {
	for name, want := range map[string]struct{ csv, table string }{
		"a,\"b\"":          {"a,\"b\"", "a,\"b\""},
		"研究":               {"研究", "研究"},
		"=1+1":             {"'=1+1", "=1+1"},
		"@x":               {"'@x", "@x"},
		"'x":               {"''x", "'x"},
		"\t=1":             {`"\t=1"`, `"\t=1"`},
		"0012345678901234": {"'0012345678901234", "0012345678901234"},
		"12345678901e2345": {"'12345678901e2345", "12345678901e2345"},
		"\x1b[2J\n":        {`"\x1b[2J\n"`, `"\x1b[2J\n"`},
		"a\u202eb":         {`"a\u202eb"`, `"a\u202eb"`},
		"total":            {"total", `"total"`},
	} {
		quoted, _ := json.Marshal(name)
		b, _ := read(t, "model", "", line("a", `"model":`+string(quoted)))
		s := b.Statement(new(config.Prices))
		rows, err := csv.NewReader(strings.NewReader(written(t, s.WriteCSV))).ReadAll()
		if err != nil || rows[1][0] != want.csv || rows[1][10] != want.csv {
			t.Errorf("%q in CSV: %q, %v", name, rows, err)
		}
		if row := strings.Split(written(t, s.WriteTable), "\n")[1]; !strings.HasPrefix(row, want.table+"  ") || !strings.HasSuffix(row, "  "+want.table) {
			t.Errorf("%q in a table: %q", name, row)
		}
		if got := gjson.Get(written(t, s.WriteJSON), "rows.0.model").Str; got != name {
			t.Errorf("%q in JSON: %q", name, got)
		}
	}
}

// FuzzLine holds the parser to encoding/json, and the rest to writing what it has read.
func FuzzLine(f *testing.F) {
	for text := range strings.Lines(releaseLog(f) + line("a", `"team":"\u0074\n","estimated":true`)) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		b, _ := read(t, "team,key,model,day,header:x-team", "", text)
		s := b.Statement(new(config.Prices))
		if out := written(t, s.WriteTable) + written(t, s.WriteCSV); strings.ContainsAny(out, "\x1b\r\x00") || !json.Valid([]byte(written(t, s.WriteJSON))) {
			t.Errorf("it is written as %q", out)
		}
		r, err := parseLine(new(sse.Doc), []byte(text))
		if err != nil {
			return
		}
		var members map[string]json.RawMessage
		if err := json.Unmarshal([]byte(text), &members); err != nil {
			t.Fatal(err)
		}
		if len(members) != len(gjson.Get(text, "@keys").Array()) {
			return // of a repeated key, the two take different values
		}
		for key, got := range map[string]int64{"prompt_tokens": r.tokens.prompt, "completion_tokens": r.tokens.completion, "reasoning_tokens": r.tokens.reasoning} {
			var want int64
			if err := json.Unmarshal(members[key], &want); err != nil || got != want {
				t.Errorf("%s is %d, want %d (%v)", key, got, want, err)
			}
		}
	})
}

// BenchmarkRead reads one line for each operation; -benchtime 10000000x gives the figures in docs/billing.md.
func BenchmarkRead(b *testing.B) {
	first, _, _ := strings.Cut(releaseLog(b), "\n")
	log := &numberedLog{line: []byte(first + "\n"), id: strings.Index(first, `"id":"`) + len(`"id":"`), left: b.N}
	bill, _ := read(b, "team,model", "")
	b.SetBytes(int64(len(log.line)))
	b.ReportAllocs()
	bill.Read(log, func(_ int, problem error) { b.Fatal(problem) })
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys)/float64(b.N), "B-from-system/line")
	if got := bill.Statement(nil).total.requests; got != int64(b.N) {
		b.Fatalf("%d requests", got)
	}
}

// A numberedLog repeats a line, with a new id each time.
type numberedLog struct {
	line, unread []byte
	id, left     int
}

func (l *numberedLog) Read(p []byte) (int, error) {
	if len(l.unread) == 0 {
		if l.left--; l.left < 0 {
			return 0, io.EOF
		}
		for i := range 10 {
			l.line[l.id+i] = 'A' + byte(l.left>>(4*i)&15)
		}
		l.unread = l.line
	}
	n := copy(p, l.unread)
	l.unread = l.unread[n:]
	return n, nil
}
