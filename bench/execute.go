package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"thinkwire/bench/internal/compare"
	"thinkwire/bench/internal/report"
)

type reportFiles struct {
	JSON string `placeholder:"FILE" help:"Write all results as JSON."`
	HTML string `placeholder:"FILE" help:"Write a self-contained page with charts."`
}

// execute carries a plan out and reports on it. It fails if any reply did.
func execute(ctx context.Context, env environment, plan compare.Plan, files reportFiles) error {
	if err := errors.Join(checkWritable(files.JSON), checkWritable(files.HTML)); err != nil {
		return err
	}
	progress, clearProgress := newProgress(env.stderr)
	c, err := compare.Run(ctx, plan, progress)
	clearProgress()
	if err != nil {
		return err
	}
	err = errors.Join(
		save(files.JSON, func(w io.Writer) error { return report.JSON(w, c, env.version) }),
		save(files.HTML, func(w io.Writer) error { return report.HTML(w, c, env.version) }),
		report.Text(env.stdout, c),
	)
	switch {
	case err != nil:
		return err
	case c.Failed() > 0:
		return fmt.Errorf("wrong or failed replies: %d", c.Failed())
	}
	return ctx.Err()
}

// checkWritable finds a bad path before a long load rather than after it. It
// leaves the path as it was, in case the load never starts.
func checkWritable(path string) error {
	if path == "" {
		return nil
	}
	_, statErr := os.Lstat(path)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	if errors.Is(statErr, os.ErrNotExist) {
		return errors.Join(file.Close(), os.Remove(path))
	}
	return file.Close()
}

func save(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	return os.WriteFile(path, content.Bytes(), 0o666)
}
