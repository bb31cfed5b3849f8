package sse

import "bytes"

// An Event is one block of lines and the blank line after it.
type Event struct {
	Raw  []byte // as it was on the wire
	Name []byte // the event field, if any
	Data []byte // the data lines joined by LF; nil if there are none

	// Unterminated is set if the input ended before the blank line. Whether
	// the data is whole is for the caller to judge.
	Unterminated bool
}

// IsComment reports whether the event holds nothing but comments.
func (e Event) IsComment() bool {
	for line, rest := cutLine(e.lines()); len(line) > 0; line, rest = cutLine(rest) {
		if line[0] != ':' {
			return false
		}
	}
	return true
}

// Append appends the event as it came.
func (e Event) Append(dst []byte) []byte {
	dst = append(dst, e.Raw...)
	if e.Unterminated {
		dst = append(dst, "\n\n"...)
	}
	return dst
}

// AppendFields appends the event's lines other than its data, for an event
// that [AppendData] then completes.
func (e Event) AppendFields(dst []byte) []byte {
	if len(e.Raw) <= len(e.Data)+len("data: \n\n") {
		return dst // no room for any
	}
	for line, rest := cutLine(e.lines()); len(line) > 0; line, rest = cutLine(rest) {
		if field, _ := cutField(line); string(field) != "data" {
			dst = append(append(dst, line...), '\n')
		}
	}
	return dst
}

// AppendName appends an event line, for an event that [AppendData] then completes.
func AppendName(dst []byte, name string) []byte {
	return append(append(append(dst, "event: "...), name...), '\n')
}

// AppendData appends a JSON value as a data line, and ends the event.
func AppendData(dst []byte, v Value) []byte {
	dst = append(dst, "data: "...)
	from := len(dst)
	dst = v.Append(dst)
	// In valid JSON a line break can only be spacing.
	for rest := dst[from:]; ; {
		i := bytes.IndexByte(rest, '\n')
		if i < 0 {
			return append(dst, "\n\n"...)
		}
		rest[i] = ' '
		rest = rest[i:]
	}
}

// parse fills in Name and Data. It returns joined, which it uses only for an
// event with several data lines.
func (e *Event) parse(joined []byte) []byte {
	for line, rest := cutLine(e.lines()); len(line) > 0; line, rest = cutLine(rest) {
		field, value := cutField(line)
		switch {
		case string(field) == "event":
			e.Name = value
		case string(field) != "data":
		case e.Data == nil:
			e.Data = value
		default:
			if len(joined) == 0 {
				joined = append(joined, e.Data...)
			}
			joined = append(append(joined, '\n'), value...)
			e.Data = joined
		}
	}
	return joined
}

// lines returns Raw without the byte-order mark that a stream may start with.
func (e Event) lines() []byte {
	return bytes.TrimPrefix(e.Raw, []byte("\uFEFF"))
}

func cutLine(b []byte) (line, rest []byte) {
	n := lineLength(b)
	return b[:n], b[n+endingLength(b[n:]):]
}

// cutField splits a line at its colon. The value is never nil.
func cutField(line []byte) (field, value []byte) {
	field, value, found := bytes.Cut(line, []byte(":"))
	if !found {
		return line, line[len(line):]
	}
	return field, bytes.TrimPrefix(value, []byte(" "))
}
