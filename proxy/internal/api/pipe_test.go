package api

import (
	"strings"
	"testing"

	"thinkwire/proxy/internal/redact"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

// wordy is a reader whose events say what it is to make of them, and a writer that says what it was asked.
type wordy struct {
	Codec
	run    *reply.Run
	passes bool
}

func (w *wordy) Open(_ *stages.Request, run *reply.Run, _ bool) (Reader, Writer) {
	w.run = run
	return w, w
}

func (w *wordy) Read(dst []byte, e sse.Event) ([]byte, error) {
	d := w.run.Next(0)
	switch word := string(e.Data); word {
	case "think":
		d.Reasoning = e.Data
	case "answer":
		d.Answer = e.Data
	case "finish":
		d.Finish = stages.Stop
	default:
		return dst, map[string]error{
			"done": ErrEnd, "ping": ErrForeign, "garbled": ErrGarbled, "garbled-content": ErrGarbled, "error": Reported(500, []byte(`{"error":"secret"}`)),
		}[word]
	}
	w.run.Filter(d)
	return dst, nil
}

func (w *wordy) ReadWhole(dst, body []byte) ([]byte, error) {
	return w.Read(dst, sse.Event{Data: body})
}
func (*wordy) Write(dst []byte, _ *stages.Chunk) ([]byte, error) { return dst, nil }
func (*wordy) Heartbeat(dst []byte) []byte                       { return dst }
func (*wordy) End(dst []byte, _ sse.Event) []byte                { return append(dst, "end"...) }
func (*wordy) Fail(dst []byte, f *Failure) []byte                { return append(dst, "fail: "+f.Message...) }

func (w *wordy) Pass(dst []byte, e sse.Event) ([]byte, bool) {
	if !w.passes {
		return dst, false
	}
	return append(dst, string(e.Data)+" "...), true
}

func TestThePipeDecidesHowAReplyEnds(t *testing.T) {
	const shown, hidden, translated = "shown", "hidden", "translated"
	unreadable, unfinished := "fail: "+ErrUnreadable.Error(), "fail: "+ErrUnfinished.Error()
	for _, test := range []struct{ client, events, want string }{
		{shown, "answer finish", "end"},
		{shown, "answer done", "end"},
		{shown, "answer", unfinished},
		{shown, "ping garbled answer finish", "ping garbled end"},
		{shown, "answer error", "error "},
		{translated, "ping answer finish", "end"},
		{translated, "answer garbled finish", unreadable},
		{translated, "answer error done", "fail: secret"},
		{hidden, "ping answer finish", "end"},
		{hidden, "answer error", "fail: " + redact.Withheld},
		{hidden, "garbled-content answer finish", unreadable},
		{hidden, "think garbled-content answer finish", "end"},
		{hidden, "think garbled-content think finish", unreadable},
		{hidden, "answer garbled finish", "end"},
	} {
		r := &Request{Codec: &wordy{passes: test.client != translated}, Translated: test.client == translated}
		if test.client == hidden {
			r.Send.Hiding = stages.Hidden
		}
		pipe := NewPipe(r, reply.New(func(*stages.Chunk) {}, 1), false)
		var out []byte
		var err error
		for word := range strings.FieldsSeq(test.events) {
			if err == nil {
				out, err = pipe.Event(out, sse.Event{Data: []byte(word)})
			}
		}
		if out, failure := pipe.End(out, err); string(out) != test.want || (failure == nil) != strings.HasSuffix(test.want, "end") {
			t.Errorf("%s, %s: got %q and %v, want %q", test.client, test.events, out, failure, test.want)
		}
	}
}

func TestAWholeReplyThatCannotBeReadPassesOnlyToWhomItIsMeantFor(t *testing.T) {
	for _, test := range []struct {
		request Request
		want    string
	}{
		{Request{}, "garbled"},
		{Request{Translated: true}, ""},
		{Request{Request: stages.Request{Send: stages.Params{Hiding: stages.Hidden}}}, ""},
	} {
		test.request.Codec = new(wordy)
		out, failure := NewPipe(&test.request, reply.New(nil, 1), true).Whole(nil, []byte("garbled"))
		if string(out) != test.want || (failure == nil) != (test.want != "") {
			t.Errorf("got %q and %v, want %q", out, failure, test.want)
		}
	}
}
