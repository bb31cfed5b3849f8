package usagelog

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A fixture is a Log whose lines are numbered from 0.
type fixture struct {
	*Log
	t    *testing.T
	path string
	said bytes.Buffer // read it once the log is closed
	next int
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, path: filepath.Join(t.TempDir(), "usage")}
	f.Log = New(slog.New(slog.NewJSONHandler(&f.said, nil)), new(metrics.Counter))
	return f
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) write(lines, padding int) {
	for range lines {
		f.Write(&Record{ID: strconv.Itoa(f.next), Model: "a\nb" + strings.Repeat("m", padding)})
		f.next++
	}
}

func (f *fixture) eventually(what string, holds func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("never: %s", what)
		}
	}
}

func (f *fixture) awaitFailure() {
	f.eventually("a write fails", func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.failure != nil
	})
}

func (f *fixture) awaitWritten() {
	f.eventually("the queue is written", func() bool { return f.Queued() == 0 })
}

func read(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

// expect checks that the texts hold the first n lines between them, each once and whole.
func (f *fixture) expect(n int, texts ...string) {
	f.t.Helper()
	var ids []int
	for _, text := range texts {
		for line := range strings.Lines(text) {
			var r Record
			if err := json.Unmarshal([]byte(line), &r); err != nil || !strings.HasSuffix(line, "\n") {
				f.t.Fatalf("a torn line: %.200q", line)
			}
			id, _ := strconv.Atoi(r.ID)
			ids = append(ids, id)
		}
	}
	if slices.Sort(ids); len(ids) != n || len(slices.Compact(ids)) != n || n > 0 && ids[n-1] != n-1 {
		f.t.Errorf("got %d lines, want the first %d once each", len(ids), n)
	}
}

func TestNoLineIsLostInARotation(t *testing.T) {
	f := newFixture(t)
	for _, rotated := range []string{"1", "2", "3"} {
		for range 2 {
			must(t, f.Open(f.path))
			f.write(250, 0)
		}
		must(t, os.Rename(f.path, f.path+rotated))
	}
	f.Close()
	f.expect(1500, read(f.path+"1"), read(f.path+"2"), read(f.path+"3"))
}

func TestALineStartsOnALineOfItsOwn(t *testing.T) {
	for before, want := range map[string]string{"": "", "{}\n": "{}\n", "{}\n{\"v\":": "{}\n{\"v\":\n"} {
		f := newFixture(t)
		must(t, os.WriteFile(f.path, []byte(before), 0o600))
		must(t, f.Open(f.path))
		f.write(2, 0)
		f.Close()
		added, kept := strings.CutPrefix(read(f.path), want)
		if f.expect(2, added); !kept {
			t.Errorf("after %q: got %q", before, added)
		}
	}
}

// limitFiles has every write of the process fail past that size, as on a full disk.
func limitFiles(t *testing.T, size uint64) (lift func()) {
	var was syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &was))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: was.Max}))
	lift = func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &was)) }
	t.Cleanup(lift)
	return lift
}

func TestLinesWaitOutAFullDisk(t *testing.T) {
	const room = 1<<20 + 100
	for name, remedy := range map[string]func(*fixture){
		"room is made": func(*fixture) {},
		"a reload":     func(f *fixture) { must(t, f.Open(f.path)) },
		"a rotation": func(f *fixture) {
			must(t, os.Rename(f.path, f.path+".1"))
			must(t, f.Open(f.path))
		},
		"copy and truncate": func(f *fixture) {
			content := read(f.path)
			must(t, os.WriteFile(f.path+".1", []byte(content[:strings.LastIndexByte(content, '\n')+1]), 0o600))
			must(t, os.Truncate(f.path, 0))
		},
	} {
		f := newFixture(t)
		must(t, f.Open(f.path))
		lift := limitFiles(t, room)
		f.write(1000, 1000)
		f.awaitFailure()
		if content := read(f.path); len(content) != room || content[room-1] == '\n' || f.Dropping() != nil {
			t.Fatalf("%s: the disk did not fill within a line", name)
		}
		remedy(f)
		lift()
		f.Close()
		f.expect(1000, read(f.path+".1"), read(f.path))
	}
}

func TestAFullQueueDropsLinesUntilItHasRoom(t *testing.T) {
	f := newFixture(t)
	must(t, syscall.Mkfifo(f.path, 0o600))
	must(t, f.Open(f.path))
	f.write(300, 64<<10)
	f.awaitFailure()
	if err := f.Dropping(); err == nil || !strings.Contains(err.Error(), "no reader") {
		t.Errorf("got %v", err)
	}
	got := readFIFO(t, f.path)
	f.awaitWritten()
	must(t, f.Dropping())
	f.Close()
	lost := int(f.dropped.Get())
	if f.expect(300-lost, <-got); lost == 0 || !strings.Contains(f.said.String(), `lost","lines":`+strconv.Itoa(lost)) {
		t.Errorf("lost %d, and said %s", lost, &f.said)
	}
}

// readFIFO delivers what is written until the writer closes.
func readFIFO(t *testing.T, path string) <-chan string {
	r, err := os.Open(path)
	must(t, err)
	return readAll(r)
}

func readAll(r *os.File) <-chan string {
	got := make(chan string, 1)
	go func() {
		content, _ := io.ReadAll(r)
		_ = r.Close()
		got <- string(content)
	}()
	return got
}

func TestAFIFOsReaderMayComeAndGo(t *testing.T) {
	f := newFixture(t)
	must(t, syscall.Mkfifo(f.path, 0o600))
	must(t, f.Open(f.path))
	must(t, f.Open(f.path))
	f.write(1, 0)
	r, err := os.Open(f.path)
	must(t, err)
	first, err := bufio.NewReader(r).ReadString('\n')
	must(t, errors.Join(err, r.Close()))
	f.awaitWritten()
	f.write(500, 0)
	f.awaitFailure()
	must(t, f.Open(f.path))
	got := readFIFO(t, f.path)
	f.Close()
	f.expect(501, first, <-got)
}

func TestAStalledStandardOutputCanBeReplaced(t *testing.T) {
	var fds [2]int
	must(t, syscall.Pipe(fds[:])) // unlike os.Pipe's, these block
	r, w, stdout := os.NewFile(uintptr(fds[0]), "r"), os.NewFile(uintptr(fds[1]), "w"), os.Stdout
	os.Stdout = w
	defer func() { os.Stdout = stdout }()

	f := newFixture(t)
	must(t, f.Open("-"))
	f.write(100, 0)
	f.eventually("the pipe takes lines", func() bool { return f.Queued() < 20_000 })
	f.write(900, 0)
	must(t, f.Open(f.path))
	f.eventually("the file takes the rest", func() bool { return f.Queued() <= maxBatch })
	got := readAll(r)
	f.Close()
	must(t, w.Close())
	f.expect(1000, <-got, read(f.path))
}

func TestWhatCannotBeWrittenAtTheEndGoesToTheProgramsLog(t *testing.T) {
	f := newFixture(t)
	must(t, f.Open(f.path))
	lift := limitFiles(t, 1<<20)
	f.write(1000, 1000)
	f.Close()
	lift()
	var spilled strings.Builder
	for line := range strings.Lines(f.said.String()) {
		var entry struct{ Record json.RawMessage }
		if must(t, json.Unmarshal([]byte(line), &entry)); entry.Record != nil {
			spilled.WriteString(string(entry.Record) + "\n")
		}
	}
	f.expect(1000, read(f.path), spilled.String())
	if n := strings.Count(spilled.String(), "\n"); n == 0 || f.Abandoned() != n {
		t.Errorf("%d abandoned, of which %d were logged", f.Abandoned(), n)
	}
}

func TestAPathThatCannotWorkIsRefused(t *testing.T) {
	f := newFixture(t)
	must(t, f.Open(f.path))
	for _, path := range []string{filepath.Dir(f.path), filepath.Join(f.path+".absent", "usage")} {
		if f.Open(path) == nil {
			t.Errorf("%s was opened", path)
		}
	}
	f.write(1, 0)
	f.Close()
	f.expect(1, read(f.path))
}
