package meter

import (
	"cmp"
	"io"
	"slices"

	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/memory"
	"thinkwire/sse"
	"thinkwire/stages"
)

// asked is what is known of a request for a stream of completions.
type asked struct {
	choices, prompts int
	perChoice        bool // a usage beside a choice is that choice's running total
	total, running   bool // which only the proxy has asked for
	null             bool // an event has a usage of null where none was asked for
}

// AskForUsage returns a request for a stream of completions with the options that have it show its
// usage, and what it has added. Any other body comes back as it is.
func (m *Meter) AskForUsage(raw []byte, dialect *backend.Dialect, nesting int) (_ []byte, added []backend.Addition) {
	body, err := api.CheckBody(raw, nesting)
	if err != nil {
		return raw, nil // the backend says what is wrong with it
	}
	members := body.Read("stream", "stream_options", "n", "prompt")
	options := members.Object("stream_options", "include_usage", "continuous_usage_stats")
	has := map[stages.Extras]bool{stages.FinalUsage: options.Bool("include_usage", false)}
	has[stages.RunningUsage] = has[stages.FinalUsage] && options.Bool("continuous_usage_stats", false)
	m.asked = asked{choices: max(members.Int("n", 1), 1), null: slices.Contains(dialect.Nulls, "usage")}
	if prompt := members.Get("prompt"); prompt.IsArray() && prompt.Get("0").Num == 0 { // a list of ids is one prompt
		m.asked.prompts = int(prompt.Get("#").Int())
	}
	if !members.Bool("stream", false) || members.Err() != nil {
		return raw, nil
	}
	for _, extension := range dialect.Extensions {
		if has, isUsage := has[extension.Extra]; isUsage && !has && extension.IsStreamOption() && dialect.Takes(extension.Addition()) {
			body, added = body.Set(extension.Path, extension.Value), append(added, extension.Addition())
		}
	}
	m.asked.total, m.asked.running = slices.Contains(added, backend.AddedUsage), slices.Contains(added, backend.AddedRunningUsage)
	m.asked.perChoice = (m.asked.running || has[stages.RunningUsage]) && !dialect.SumsRunningUsage
	if added == nil {
		return raw, nil
	}
	return body.Write(nil), added
}

// Withdraw notes that the request has gone out as it came after all.
func (m *Meter) Withdraw() { m.asked.total, m.asked.running, m.asked.perChoice = false, false, false }

// A Stream is written a reply's events, and writes them on without the usage that only the proxy has asked for.
type Stream struct {
	meter   *Meter
	client  io.Writer
	hold    *memory.Hold // counts an event that has not ended
	events  sse.Framer
	doc     sse.Doc
	nesting int
}

// Stream returns the writer for a reply of events, each of at most maxEvent bytes.
func (m *Meter) Stream(client io.Writer, hold *memory.Hold, maxEvent, nesting int) *Stream {
	return &Stream{meter: m, client: client, hold: hold, events: sse.Framer{Limit: maxEvent}, nesting: nesting}
}

func (s *Stream) Write(piece []byte) (_ int, err error) {
	out := bytebuf.Borrow()
	defer bytebuf.Return(out)
	for rest := piece; len(rest) > 0 && err == nil; {
		var e sse.Event
		e, rest, err = s.events.Cut(rest)
		*out = s.appendEvent(*out, e)
	}
	_, sent := s.client.Write(*out)
	if kept := s.events.Len(); sent == nil && err == nil && !s.hold.Suits(kept) {
		err = s.hold.Follow(kept, nil)
	}
	return len(piece), cmp.Or(sent, err)
}

// Close writes an event that the stream ended in.
func (s *Stream) Close() error {
	_, err := s.client.Write(s.appendEvent(nil, s.events.End()))
	return err
}

func (s *Stream) appendEvent(dst []byte, e sse.Event) []byte {
	m := s.meter
	m.body = outliner{each: m.body.each, outline: m.body.outline[:0]} // a broken event must not spoil the next
	if _, _ = m.body.Write(e.Data); !m.asked.total && !m.asked.running {
		return append(dst, e.Raw...)
	}
	defer s.doc.Release()
	root, _ := s.doc.Load(e.Data, s.nesting) // what is no JSON has no usage
	switch usage, hasChoices := root.Get("usage"), root.Get("choices").HasItems(); {
	case !hasChoices && usage.IsObject() && m.asked.total && !api.IsError(root):
		return dst
	case hasChoices && usage.Exists() && (usage.IsNull() && m.asked.total || usage.IsObject() && m.asked.running):
		if m.asked.null {
			root.Set("usage", []byte("null"))
		} else {
			usage.Remove()
		}
		return sse.AppendData(e.AppendFields(dst), root)
	}
	return append(dst, e.Raw...)
}
