package usagelog

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"
)

const standardOutput = "-"

var (
	errSameFile = errors.New("the file is open already")
	errNoReader = errors.New("the FIFO has no reader")
)

// A file takes lines so that each is in it once, whole, and on a line of its own.
// One goroutine at a time uses it, and any call may hang.
type file struct {
	path     string
	out      *os.File                    // nil until it could be opened
	identity atomic.Pointer[fs.FileInfo] // of out, for any goroutine
	regular  bool

	aligned bool  // the next write can go on where the last one ended
	partial int   // how much of the next line a failed write has put out
	end     int64 // the file's size after that write
}

// isPassing reports whether a failure to open a file can end without the operator's help.
func isPassing(err error) bool {
	passing := []error{errNoReader, syscall.ENOSPC, syscall.EDQUOT, syscall.EMFILE, syscall.ENFILE}
	return slices.ContainsFunc(passing, func(target error) bool { return errors.Is(err, target) })
}

// openAfter is open, unless previous, which may be nil, has the same file open.
func (f *file) openAfter(previous *file) error {
	if previous != nil && previous.path == f.path {
		was := previous.identity.Load()
		if info, err := os.Stat(f.name()); was != nil && (f.path == standardOutput || err == nil && os.SameFile(*was, info)) {
			return errSameFile
		}
	}
	return f.open()
}

func (f *file) name() string {
	if f.path == standardOutput {
		return os.Stdout.Name()
	}
	return f.path
}

func (f *file) open() (err error) {
	if f.path == standardOutput {
		f.out = os.Stdout
	} else if f.out, err = os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK, 0o640); err != nil {
		if info, _ := os.Stat(f.path); errors.Is(err, syscall.ENXIO) && info != nil && info.Mode().Type() == fs.ModeNamedPipe {
			return errNoReader
		}
		return err
	}
	if info, err := f.out.Stat(); err == nil {
		f.regular = info.Mode().IsRegular()
		f.identity.Store(&info)
	}
	return nil
}

// write returns how many of the lines are now in the file. After a failure, the next
// call must begin with the first that is not. That line is then completed rather than
// cut off and written again, since whoever follows a file that shrinks reads it all anew.
func (f *file) write(lines [][]byte) (written int, err error) {
	if f.out == nil {
		if err := f.open(); err != nil {
			return 0, err
		}
	}
	if f.regular && !f.aligned {
		if err := f.align(); err != nil {
			return 0, err
		}
	}
	_ = f.out.SetWriteDeadline(time.Now().Add(retryInterval)) // only a FIFO has deadlines
	n, err := f.out.Write(bytes.Join(lines, nil)[f.partial:])
	for f.partial += n; written < len(lines) && f.partial >= len(lines[written]); written++ {
		f.partial -= len(lines[written])
	}
	if f.aligned = err == nil; !f.aligned {
		f.end = f.size()
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = errSlow
	}
	return written, err
}

// align deals with an end of the file that is not its own: one that a crash has torn,
// or that somebody has cut or added to since a write failed.
func (f *file) align() error {
	size := f.size()
	if size == f.end {
		return nil
	}
	if f.partial = 0; size == 0 || f.endsLine(size) {
		return nil
	}
	_, err := f.out.WriteString("\n")
	return err
}

// endsLine is false if the file cannot be read, as an empty line loses nothing.
func (f *file) endsLine(size int64) bool {
	in, err := os.Open(f.name())
	if err != nil {
		return false
	}
	defer func() { _ = in.Close() }()
	var last [1]byte
	_, err = in.ReadAt(last[:], size-1)
	return err == nil && last[0] == '\n'
}

func (f *file) size() int64 {
	info, err := f.out.Stat()
	if err != nil {
		return -1
	}
	return info.Size()
}

// close takes back the part of a line that will now go elsewhere.
func (f *file) close() {
	if f.regular && f.partial > 0 && f.size() == f.end {
		_ = f.out.Truncate(f.end - int64(f.partial)) // if it stays, the next writer ends it
	}
	if f.out != nil && f.path != standardOutput {
		_ = f.out.Close() // each write has reported its own error
	}
}
