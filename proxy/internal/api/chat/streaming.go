package chat

import "thinkwire/stages"

// mayStream reports whether a whole reply may be asked for as a stream. Servers parse
// a stream with other code than a whole reply, and it has faults of its own.
func (e *codec) mayStream(r *stages.Request) bool {
	if r.Expects(stages.Pause) || e.options.AlwaysStream {
		return true
	}
	return r.Send.Extras.Has(stages.RawText) || r.Send.Extras.Has(stages.Unsplit) || !r.Backend.HasParser() || !e.dialect.ParsesStreamsApart
}
