package bench

import (
	"context"
	"errors"
	"fmt"
	"io"

	"thinkwire/bench/internal/compare"
	"thinkwire/bench/internal/report"
)

// execute carries a plan out and reports on it.
func execute(ctx context.Context, env environment, plan compare.Plan, files reportFiles) error {
	return measure(ctx, env, files, func(progress compare.Progress) (d report.Document, err error) {
		d.Comparison, err = compare.Run(ctx, plan, progress)
		return d, err
	})
}

// measure reports on a load. It fails if any reply did.
func measure(ctx context.Context, env environment, files reportFiles, load func(compare.Progress) (report.Document, error)) error {
	if err := files.check(); err != nil {
		return err
	}
	progress, clearProgress := newProgress(env.stderr)
	d, err := load(progress)
	clearProgress()
	if err != nil {
		return err
	}
	d.Version = env.version
	if err := publish(env, d, files); err != nil {
		return err
	}
	if failed := d.Failed(); failed > 0 {
		return fmt.Errorf("wrong or failed replies: %d", failed)
	}
	return ctx.Err()
}

func publish(env environment, d report.Document, files reportFiles) error {
	text := env.stdout
	if files.JSON == standardOutput || files.HTML == standardOutput {
		text = env.stderr // so that the output can be piped
	}
	return errors.Join(
		save(files.JSON, env.stdout, func(w io.Writer) error { return report.JSON(w, d) }),
		save(files.HTML, env.stdout, func(w io.Writer) error { return report.HTML(w, d) }),
		report.Text(text, d),
	)
}
