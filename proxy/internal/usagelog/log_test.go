package usagelog

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/VictoriaMetrics/metrics"
)

func newLog() (*Log, *metrics.Counter, *bytes.Buffer) {
	dropped, said := new(metrics.Counter), new(bytes.Buffer)
	return New(slog.New(slog.NewTextHandler(said, nil)), dropped), dropped, said
}

func TestNoLineIsLostInARotation(t *testing.T) {
	l, dropped, _ := newLog()
	dir := t.TempDir()
	path := filepath.Join(dir, "usage")
	for _, rotated := range []string{"1", "2", "3"} {
		if err := l.Open(path); err != nil {
			t.Fatal(err)
		}
		for range 500 {
			l.Write(&Record{Model: "a\nb"})
		}
		if err := os.Rename(path, path+rotated); err != nil {
			t.Fatal(err)
		}
	}
	l.Close()
	lines := 0
	for _, rotated := range []string{"1", "2", "3"} {
		content, _ := os.ReadFile(path + rotated)
		lines += countLines(content)
	}
	if lines != 1500 || dropped.Get() != 0 {
		t.Errorf("%d lines written and %d dropped", lines, dropped.Get())
	}
}

// A disk takes what it has room for, once it is ready.
type disk struct {
	bytes.Buffer
	room  int
	ready chan struct{}
}

func (d *disk) Write(p []byte) (int, error) {
	<-d.ready
	n, _ := d.Buffer.Write(p[:min(len(p), d.room-d.Len())])
	if n < len(p) {
		return n, errors.New("no space left")
	}
	return n, nil
}

func (*disk) Close() error { return nil }

func TestASlowAndFullDiskNeitherBlocksNorLosesLinesUnnoticed(t *testing.T) {
	l, dropped, said := newLog()
	d := &disk{room: 1 << 20, ready: make(chan struct{})}
	l.next = d
	const lines = 600
	for range lines {
		l.Write(&Record{Model: strings.Repeat("m", 64<<10)})
	}
	whileStuck := dropped.Get()
	close(d.ready)
	l.Close()
	if written := countLines(d.Bytes()); whileStuck == 0 || written == 0 || written+int(dropped.Get()) != lines || !strings.Contains(said.String(), "lost") {
		t.Errorf("%d written, %d dropped, and the operator read %q", written, dropped.Get(), said)
	}
}

func TestATornLineDoesNotSpoilTheNext(t *testing.T) {
	d := &disk{room: 6, ready: make(chan struct{})}
	close(d.ready)
	s := sink{w: d}
	lost, _ := s.write([]byte("one\ntwo\n"))
	d.room = 100
	if _, err := s.write([]byte("three\n")); err != nil || lost != 1 || d.String() != "one\ntw\nthree\n" {
		t.Errorf("lost %d and wrote %q", lost, d.String())
	}
}
