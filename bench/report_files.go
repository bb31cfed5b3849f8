package bench

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
)

// standardOutput is the file name that stands for it.
const standardOutput = "-"

type reportFiles struct {
	JSON string `placeholder:"FILE" help:"Write all results as JSON; - is standard output."`
	HTML string `placeholder:"FILE" help:"Write a self-contained page with charts; - is standard output."`
}

// check finds a bad path before a long load rather than after it. It leaves
// the paths as they were, in case the load never starts.
func (f reportFiles) check() error {
	if f.JSON == standardOutput && f.HTML == standardOutput {
		return errors.New("--json and --html cannot both go to standard output")
	}
	var earlier os.FileInfo
	for _, path := range []string{f.JSON, f.HTML} {
		if path == "" || path == standardOutput {
			continue
		}
		// Both files exist at once, so that links and other spellings are seen through.
		info, undo, err := probe(path)
		if err != nil {
			return err
		}
		defer undo()
		if info.Mode().IsRegular() && os.SameFile(earlier, info) {
			return fmt.Errorf("--json and --html name the same file, %s; give each its own", path)
		}
		earlier = info
	}
	return nil
}

// probe opens path for writing. If that makes the file, undo removes it.
func probe(path string) (info os.FileInfo, undo func(), err error) {
	_, statErr := os.Lstat(path)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return nil, nil, err
	}
	info, err = file.Stat()
	undo = func() {
		if errors.Is(statErr, os.ErrNotExist) {
			_ = os.Remove(path) // an empty file is no reason to give up the load
		}
	}
	return info, undo, errors.Join(err, file.Close())
}

func save(path string, stdout io.Writer, write func(io.Writer) error) error {
	switch path {
	case "":
		return nil
	case standardOutput:
		return write(stdout)
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	return os.WriteFile(path, content.Bytes(), 0o666)
}
