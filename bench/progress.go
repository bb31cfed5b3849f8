package bench

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"thinkwire/bench/internal/compare"
)

// newProgress draws a bar on w if that is a terminal. Errors in drawing are
// ignored: they are no reason to give up a measurement.
func newProgress(w io.Writer) (update compare.Progress, erase func()) {
	if file, ok := w.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return func(string, float64) {}, func() {}
	}
	const steps = 1000
	bar := progressbar.NewOptions(steps,
		progressbar.OptionSetWriter(w),
		progressbar.OptionSetWidth(25),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish(),
	)
	shown := ""
	update = func(activity string, share float64) {
		if activity != shown {
			bar.Describe(activity)
			shown = activity
		}
		// A full bar would vanish while the last replies are still awaited.
		_ = bar.Set(min(int(share*steps), steps-1))
	}
	return update, func() { _ = bar.Finish() }
}
