package format

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	// anyTag matches what could be one token of markup.
	anyTag      = regexp.MustCompile(`<[^<>\s]+>|\[/?[A-Z][A-Z_ ]*\]|◁[^◁▷\s]+▷`)
	thinkingTag = regexp.MustCompile(`(?i)<([^<>/|\s]*(?:think|thought|reason)[^<>|\s]*)>`)
	toolName    = regexp.MustCompile(`\bf\b`)
)

// A turn is the part of a rendering on each side of the thought.
type turn struct{ before, after string }

// turns returns the assistant's turns that have the thought before any answer,
// those without a call first.
func (r Renderings) turns() []turn {
	var plain, calling []turn
	for _, rendering := range r.Thought {
		before, after, found := strings.Cut(afterQuestion(rendering), SampleThought)
		switch {
		case !found || strings.Contains(before, SampleAnswer):
		case toolName.MatchString(after):
			calling = append(calling, turn{before, after})
		default:
			plain = append(plain, turn{before, after})
		}
	}
	return append(plain, calling...)
}

// gap returns the markup after the thought, and whether the answer comes next.
func (t turn) gap() (gap string, answered bool) {
	gap, _, answered = strings.Cut(t.after, SampleAnswer)
	if call := toolName.FindStringIndex(gap); call != nil {
		return gap[:call[0]], false
	}
	return gap, answered
}

// read finds the markers around the thought of t.
func (r Renderings) read(t turn) (m markers, ok bool) {
	gap, answered := t.gap()
	opener, isHeader := r.opener(t.before)
	closer := firstMarker(gap, len(anyTag.FindAllString(opener, -1)))
	if isHeader {
		// The thought may be no more than a turn of its own.
		if _, end, _ := strings.Cut(r.Answered, SampleAnswer); startsWith(end, closer) {
			return m, false
		}
		// A prompt that ends with the closer has thinking off.
		if lead := beyond(afterQuestion(r.Prompt), t.before); lead != "" && !strings.Contains(lead, closer) {
			opener, isHeader = lead, false
		}
	}
	if !isMarker(opener) || !isMarker(closer) {
		return m, false
	}

	m.opener, m.closer = opener, closer
	padding, rest, _ := strings.Cut(gap, closer)
	m.frame[1] = padding + closer + leadingSpace(rest)
	if !isHeader {
		m.frame[0] = opener + t.before[len(strings.TrimRightFunc(t.before, unicode.IsSpace)):]
	}
	if wrapper := strings.TrimSpace(rest); answered && isMarker(wrapper) {
		m.frame[1] = gap
		r.readWrapper(&m, t, wrapper)
	}
	r.readCall(&m)
	return m, true
}

// opener finds the marker at the end of before. If an answer without reasoning
// follows the same text, that is only the header of the assistant's turn.
func (r Renderings) opener(before string) (opener string, isHeader bool) {
	header, answered := r.answerHeader()
	if answered && withoutSpace(header) == withoutSpace(before) {
		return lastMarker(before), true
	}
	if written := beyond(before, afterQuestion(r.Prompt)); written != "" {
		return written, false
	}
	if added := beyond(before, header); added != "" {
		return added, false
	}
	return lastMarker(before), false
}

// readWrapper notes what encloses the answer, after a thought and without one.
func (r Renderings) readWrapper(m *markers, t turn, wrapper string) {
	m.wrapAfterThought = wrapper
	header, _ := r.answerHeader()
	if alone := beyond(header, afterQuestion(r.Prompt)); isMarker(alone) && !strings.Contains(alone, m.closer) {
		m.wrapAlone = alone
	}
	_, end, _ := strings.Cut(t.after, SampleAnswer)
	if tag := anyTag.FindString(end); isMarker(tag) && startsWith(end, tag) {
		m.wrapClose = tag
	}
}

// readCall notes the tool opener, and any header between the closer and it.
func (r Renderings) readCall(m *markers) {
	if m.tool = r.toolOpener(m.opener + m.closer); m.tool == "" || m.wrapAfterThought == "" {
		return
	}
	for _, t := range r.turns() {
		gap, _ := t.gap()
		_, rest, _ := strings.Cut(gap, m.closer)
		if header, _, found := strings.Cut(rest, m.tool); found && isMarker(strings.TrimSpace(header)) {
			m.wrapCall = strings.TrimSpace(header)
		}
	}
}

// toolOpener returns the first tag before the tool's name that is not in known,
// nor in any turn without a call.
func (r Renderings) toolOpener(known string) string {
	known += afterQuestion(r.Prompt) + afterQuestion(r.Answered)
	var beforeName string
	for _, rendering := range r.Thought {
		rendering = afterQuestion(rendering)
		if call := toolName.FindStringIndex(rendering); call != nil {
			beforeName = rendering[:call[0]]
		} else {
			known += rendering
		}
	}
	if _, afterThought, found := strings.Cut(beforeName, SampleThought); found {
		beforeName = afterThought
	}
	tags := anyTag.FindAllString(beforeName, -1)
	if i := slices.IndexFunc(tags, func(tag string) bool { return !strings.Contains(known, tag) }); i >= 0 && isMarker(tags[i]) {
		return tags[i]
	}
	return ""
}

// readTag is for templates that render no thought, but begin the assistant's
// turn with a tag that is named for thinking. Its closing tag must exist.
func (r Renderings) readTag(exists func(string) bool) (m markers, ok bool) {
	header, _ := r.answerHeader()
	match := thinkingTag.FindStringSubmatch(afterQuestion(r.Prompt) + header)
	if match == nil {
		return m, false
	}
	m.opener, m.closer = match[0], "</"+match[1]+">"
	m.tool = r.toolOpener(m.opener + m.closer)
	return m, isMarker(m.opener) && isMarker(m.closer) && exists(m.closer)
}

// lastMarker returns the end of text's last line, from the last tag with which
// that end does not also occur earlier. A marker can be several tokens, the
// last of which ends every header.
func lastMarker(text string) string {
	text = strings.TrimRightFunc(text, unicode.IsSpace)
	line := text[strings.LastIndexByte(text, '\n')+1:]
	for _, tag := range slices.Backward(anyTag.FindAllStringIndex(line, -1)) {
		if marker := line[tag[0]:]; strings.Count(text, marker) == 1 {
			return marker
		}
	}
	return strings.TrimSpace(line)
}

// firstMarker returns text's first line, cut after so many tags, or after one.
func firstMarker(text string, tags int) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if found := anyTag.FindAllStringIndex(line, max(tags, 1)); found != nil {
		return line[:found[len(found)-1][1]]
	}
	return strings.TrimSpace(line)
}

// isMarker refuses what is too long, or too common to split a reply at, such as
// the punctuation of a template that writes messages as JSON.
func isMarker(text string) bool {
	if len(text) > LongestMarker || strings.Contains(text, SampleThought) {
		return false
	}
	return anyTag.MatchString(text) || len(text) > 2 && !strings.Contains(text, `"`)
}

// beyond returns what text adds to prefix, without padding. It is empty unless
// text begins with prefix and that is more than padding.
func beyond(text, prefix string) string {
	prefix = strings.TrimSpace(prefix)
	if rest, ok := strings.CutPrefix(strings.TrimSpace(text), prefix); ok && prefix != "" {
		return strings.TrimSpace(rest)
	}
	return ""
}

func startsWith(text, marker string) bool {
	return strings.HasPrefix(strings.TrimSpace(text), strings.TrimSpace(marker))
}

func leadingSpace(text string) string {
	return text[:len(text)-len(strings.TrimLeftFunc(text, unicode.IsSpace))]
}
