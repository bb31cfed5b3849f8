package xgrammar

import (
	"strings"

	"thinkwire/stages"
	"thinkwire/stages/toolformat"
)

// StrictCalls returns free text in which each call, in the model's format f, keeps to its
// tool's schema if that is strict. It returns nil if no marker announces a call in f.
// exact is false if a schema has a keyword that xgrammar ignores.
func StrictCalls(f *toolformat.Format, r *stages.Request) (_ *Element, exact bool) {
	var frame toolformat.Frame
	var calls []*Element
	exact = true
	for _, tool := range Callable(r) {
		var fits bool
		if frame, fits = f.Frame(tool.Name); !fits && len(f.Openers()) > 0 {
			opener := f.Openers()[0]
			frame = toolformat.Frame{Trigger: opener, Begin: opener + CallHead(tool.Name), End: string(CallEnd)}
		}
		arguments := schema(`{"type":"object"}`)
		if tool.Strict {
			arguments, exact = schema(argumentsOf(tool)), exact && supportsSchema(Decode(argumentsOf(tool)))
		}
		if frame.Style != "json" {
			arguments.Style = frame.Style
		}
		calls = append(calls, enclosed(frame.Begin, arguments, frame.End))
	}
	single, trigger := r.Asked.ToolChoice.Single, frame.Trigger
	if frame.SectionOpen != "" {
		list := &Element{Type: "tags_with_separator", Tags: calls, Separator: &frame.Separator, AtLeastOne: true, StopAfterFirst: single}
		calls, trigger = []*Element{enclosed(frame.SectionOpen, list, frame.SectionClose)}, strings.TrimSpace(frame.SectionOpen)
	}
	if trigger == "" {
		return nil, false
	}
	return &Element{Type: "triggered_tags", Triggers: encode([]string{trigger}), Tags: calls, StopAfterFirst: single}, exact
}
