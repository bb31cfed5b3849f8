package bill

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLine is far above the longest line that the proxy writes.
const maxLine = 1 << 20

var (
	gzipMagic     = []byte{0x1f, 0x8b}
	byteOrderMark = []byte("\ufeff")
	lineStart     = []byte(`{"v":`)
)

// Read adds a log, which may be gzipped. It calls report for each line that it
// cannot add whole, and for the one at which the log becomes unreadable.
func (b *Bill) Read(log io.Reader, report func(line int, problem error)) {
	lines, err := decode(log)
	if err != nil {
		report(1, fmt.Errorf("the file cannot be read: %w", err))
		return
	}
	for number := 1; err == nil; number++ {
		var line []byte
		var problem error
		if line, err = lines.ReadSlice('\n'); errors.Is(err, bufio.ErrBufferFull) {
			problem, err = errors.New("the line is not from a usage log: it is longer than 1 MiB"), skipLine(lines)
		} else {
			problem = b.addLine(line)
		}
		if err != nil && !errors.Is(err, io.EOF) {
			problem = fmt.Errorf("the file cannot be read from here on: %w", err)
		}
		if problem != nil {
			report(number, problem)
		}
	}
}

func decode(log io.Reader) (*bufio.Reader, error) {
	raw := bufio.NewReaderSize(log, 64<<10)
	magic, err := raw.Peek(len(gzipMagic))
	if log = raw; bytes.Equal(magic, gzipMagic) {
		if log, err = gzip.NewReader(raw); err != nil {
			return nil, err
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return bufio.NewReaderSize(transform.NewReader(log, unicode.BOMOverride(transform.Nop)), maxLine), nil
}

func skipLine(lines *bufio.Reader) error {
	for {
		if _, err := lines.ReadSlice('\n'); !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

func (b *Bill) addLine(line []byte) error {
	// Files that were joined have their marks in the middle.
	if line = bytes.TrimSpace(bytes.TrimPrefix(line, byteOrderMark)); len(line) == 0 {
		return nil
	}
	err := b.parse(line)
	if err == nil {
		return b.add(&b.request)
	}
	if n := b.salvage(line); n > 0 {
		return fmt.Errorf("%w; whole requests in it that were still added: %d", err, n)
	}
	return err
}

func (b *Bill) parse(line []byte) (err error) {
	b.request, err = parseLine(&b.doc, line)
	return err
}

// salvage adds the whole requests in a line that is not one. A proxy that starts
// after a crash writes its first line right after the torn one.
func (b *Bill) salvage(line []byte) (added int) {
	for len(line) > 0 {
		start := max(bytes.LastIndex(line, lineStart), 0)
		if b.parse(line[start:]) == nil && b.add(&b.request) == nil {
			added++
		}
		line = line[:start]
	}
	return added
}
