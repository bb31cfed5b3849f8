package toolformat

// A codeTracker follows Markdown's code spans and fences through the answer.
// Each byte goes to settle, if mayEnd says so, and then to advance.
type codeTracker struct {
	open delimiter // of the code that is open
	run  delimiter // that the last bytes may be the beginning of

	// On its first line, a fence is still a span that an equal run closes.
	pastFirstLine bool
	// spaced is set if words follow a run that is within a line: that is prose about fences.
	spaced bool

	midLine  bool // the line has begun
	lineText bool // and has more than indentation
}

// A delimiter is a run of backticks or tildes.
type delimiter struct {
	char       byte
	size       int
	beginsLine bool
}

const minFence = 3

type codeEnd uint8

const (
	codeGoesOn codeEnd = iota
	codeClosed
	codeLapsed // what opened it was a stray delimiter
)

func (t *codeTracker) isOpen() bool { return t.open.size > 0 }

func (t *codeTracker) mayEnd(next byte) bool { return t.run.size > 0 || next == '\n' }

// settle applies what is known once next is seen. Seeing it twice does no harm.
func (t *codeTracker) settle(next byte) codeEnd {
	if t.run.size > 0 && next != t.run.char && t.endRun(next) {
		return codeClosed
	}
	if next != '\n' || !t.isOpen() || t.pastFirstLine {
		return codeGoesOn
	}
	if t.open.size >= minFence && (t.open.beginsLine || !t.spaced) {
		t.pastFirstLine = true
		return codeGoesOn
	}
	t.open = delimiter{}
	return codeLapsed
}

// endRun reports whether the run closed the code.
func (t *codeTracker) endRun(next byte) bool {
	run := t.run
	t.run = delimiter{}
	if !t.isOpen() {
		if run.char == '`' || run.size >= minFence && run.beginsLine {
			t.open, t.pastFirstLine, t.spaced = run, false, false
		}
		return false
	}
	closes := run.size == t.open.size
	if t.pastFirstLine {
		// A word after the run is the language of a fence that is itself quoted.
		closes = run.size >= t.open.size && run.beginsLine && !isAlphanumeric(next)
	}
	if closes = closes && run.char == t.open.char; closes {
		t.open = delimiter{}
	}
	return closes
}

// advance moves past c. Delimiters count only if delimits is set.
func (t *codeTracker) advance(c byte, delimits bool) {
	t.midLine = c != '\n'
	switch c {
	case '\n':
		t.lineText = false
	case ' ', '\t':
		t.spaced = true
	case '`', '~':
		if delimits {
			t.extendRun(c)
		}
		fallthrough
	default:
		t.lineText = true
	}
}

func (t *codeTracker) extendRun(c byte) {
	if t.run.size == 0 {
		t.run = delimiter{char: c, beginsLine: !t.lineText}
	}
	t.run.size++
}

// passMarkup lets a fence close right after a call.
func (t *codeTracker) passMarkup() { t.midLine, t.lineText = true, false }

// finish ends the text. Code that a limit cut off might yet have closed.
func (t *codeTracker) finish(natural bool) codeEnd {
	if t.settle(0) == codeClosed || !natural {
		return codeClosed
	}
	t.open = delimiter{}
	return codeLapsed
}
