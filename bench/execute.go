package bench

import (
	"context"
	"errors"
	"fmt"
	"io"

	"thinkwire/bench/internal/compare"
	"thinkwire/bench/internal/report"
)

// execute carries a plan out and reports on it. It fails if any reply did.
func execute(ctx context.Context, env environment, plan compare.Plan, files reportFiles) error {
	if err := files.check(); err != nil {
		return err
	}
	progress, clearProgress := newProgress(env.stderr)
	c, err := compare.Run(ctx, plan, progress)
	clearProgress()
	if err != nil {
		return err
	}
	text := env.stdout
	if files.JSON == standardOutput || files.HTML == standardOutput {
		text = env.stderr // so that the output can be piped
	}
	err = errors.Join(
		save(files.JSON, env.stdout, func(w io.Writer) error { return report.JSON(w, c, env.version) }),
		save(files.HTML, env.stdout, func(w io.Writer) error { return report.HTML(w, c, env.version) }),
		report.Text(text, c),
	)
	switch {
	case err != nil:
		return err
	case c.Failed() > 0:
		return fmt.Errorf("wrong or failed replies: %d", c.Failed())
	}
	return ctx.Err()
}
