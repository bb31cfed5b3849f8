package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"thinkwire/config"
	"thinkwire/internal/bill"
)

const standardInput = "-"

type billCommand struct {
	Config string   `short:"c" placeholder:"FILE" help:"The config file to take prices from. Without it the bill has tokens only."`
	Month  string   `placeholder:"YYYY-MM" help:"Add only the requests that arrived in this month, in UTC."`
	By     []string `default:"team,model" help:"What to group by: team, key, model, day or header:NAME."`
	Format string   `default:"table" enum:"table,csv,json" help:"table, csv or json."`
	Files  []string `arg:"" default:"-" name:"file" help:"Usage logs, plain or gzipped. None, or -, reads standard input."`
}

func (c *billCommand) Run(prog program) error {
	b, err := bill.New(c.By, c.Month)
	if err != nil {
		return err
	}
	prices, err := c.prices()
	if err != nil {
		return err
	}
	problems, err := c.read(b, prog.err)
	if err != nil {
		return err
	}
	statement := b.Statement(prices)
	write := map[string]func(io.Writer) error{"table": statement.WriteTable, "csv": statement.WriteCSV, "json": statement.WriteJSON}
	if err := write[c.Format](prog.out); err != nil {
		return err
	}

	if b.Repeats > 0 {
		_, _ = fmt.Fprintln(prog.err, "thinkwire: repeated lines that were counted once:", b.Repeats)
	}
	for _, model := range statement.Unpriced() {
		_, _ = fmt.Fprintf(prog.err, "thinkwire: warning: %s has no price for the model %q, so its rows and the total have no cost\n", c.Config, model)
	}
	if problems > 0 {
		return fmt.Errorf("the bill may be incomplete; lines with a problem: %d", problems)
	}
	return nil
}

// prices returns nil if there is no config file.
func (c *billCommand) prices() (*config.Prices, error) {
	if c.Config == "" {
		return nil, nil
	}
	content, err := os.ReadFile(c.Config)
	if err != nil {
		return nil, err
	}
	prices, err := config.ParsePrices(c.Config, content)
	return &prices, err
}

// read adds the files to b, and reports each line with a problem.
func (c *billCommand) read(b *bill.Bill, stderr io.Writer) (problems int, err error) {
	size, err := totalSize(c.Files)
	if err != nil {
		return 0, err
	}
	bar := newProgressBar(stderr, size)
	defer func() { _ = bar.Clear() }()
	for _, name := range c.Files {
		file := os.Stdin
		if name == standardInput {
			name = "standard input"
		} else if file, err = os.Open(name); err != nil {
			return 0, err
		}
		log := progressbar.NewReader(file, bar) // which lets a file grow meanwhile
		b.Read(&log, func(line int, problem error) {
			problems++
			_ = bar.Clear()
			_, _ = fmt.Fprintf(stderr, "%s:%d: %v\n", name, line, problem)
		})
		if file != os.Stdin {
			_ = file.Close() // it was only read
		}
	}
	return problems, nil
}

// totalSize finds a missing file before any is read. It returns -1 if a size is not known.
func totalSize(files []string) (size int64, err error) {
	known := true
	for _, name := range files {
		info, err := os.Stdin.Stat()
		if name != standardInput {
			info, err = os.Stat(name)
		}
		switch {
		case err != nil:
			return 0, err
		case info.IsDir():
			return 0, fmt.Errorf("%s is a folder; name the logs in it", name)
		}
		size, known = size+info.Size(), known && info.Mode().IsRegular()
	}
	if !known || size == 0 {
		return -1, nil
	}
	return size, nil
}

// newProgressBar returns a bar for that many bytes, which is drawn only on a terminal.
func newProgressBar(w io.Writer, size int64) *progressbar.ProgressBar {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		w = io.Discard
	}
	return progressbar.NewOptions64(size,
		progressbar.OptionSetWriter(w),
		progressbar.OptionShowBytes(true),
		progressbar.OptionSetWidth(25),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0), // else a goroutine draws it
	)
}
