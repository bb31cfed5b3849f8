package toolformat

import "strings"

// A Frame is what a grammar needs to hold a model to calls of one tool:
//
//	SectionOpen  Begin ARGUMENTS End  Separator  Begin ARGUMENTS End  SectionClose
type Frame struct {
	Trigger    string // a prefix of Begin that is the same for every name
	Begin, End string
	Style      string // of the arguments, as xgrammar's json_schema names it

	SectionOpen, SectionClose, Separator string
}

// Frame returns the frame of a call to name. It reports false if none of
// xgrammar's styles writes this format's arguments.
func (f *Format) Frame(name string) (Frame, bool) {
	s := f.usual()
	frame := Frame{Style: s.style, Separator: s.separator.write(fields{})}
	if s.body == envelopeBody || s.body == jsonBody {
		frame.Style = "json"
	}
	if frame.Style == "" {
		return Frame{}, false
	}
	at := fields{name: name, suffix: f.suffix}
	frame.SectionOpen, frame.SectionClose = s.section(at)
	frame.Begin, frame.End = s.around(at)
	// The model writes a gap after the last value too.
	frame.End = s.gap + frame.End

	opener := s.head.opener()
	if s.perCall {
		opener = s.open.opener()
	}
	if frame.Trigger = opener.write(at); frame.Trigger == "" {
		at.name = SampleTool
		begin, _ := s.around(at)
		frame.Trigger, _, _ = strings.Cut(begin, SampleTool)
	}
	return frame, true
}
