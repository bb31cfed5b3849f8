package relay

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/tidwall/gjson"

	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/reply"
	"thinkwire/proxy/internal/upstream"
	"thinkwire/sse"
)

// maxBurst bounds what is gathered for one write.
const maxBurst = 8 << 10

// errEnough ends the copying of a reply that the stages have stopped or paused.
var errEnough = errors.New("the stages need no more of the reply")

// A streamer is written the backend's stream, and writes the client's. The events of
// one piece leave in one write, nothing waits, and a slow client slows the reading.
type streamer struct {
	// What each event needs is here, and not a cache miss away in the call.
	run     *reply.Run
	pipe    *api.Pipe
	w       io.Writer
	out     *[]byte // borrowed while there is something to write
	wrote   time.Time
	sentAll bool // the client has been sent the end of every choice
	kept    int  // bytes, when limits.memory last heard of them
	events  sse.Framer

	*Call
	left    error // of a write to the client
	resumed int   // times
}

// Stream writes the reply's events to w. It returns an error unless the reply was complete.
func (c *Call) Stream(w io.Writer) error {
	s := &streamer{Call: c, run: c.run, pipe: c.pipe, w: w, wrote: time.Now()}
	return s.end(c.client.Guard(s.copyAll))
}

func (s *streamer) end(cause error) error {
	s.closeReply() // before the closing events, which a slow client can hold up
	if cause = cmp.Or(s.left, cause); errors.Is(cause, ErrClientLeft) {
		if s.sentAll && s.run.Settled() {
			return nil // it had all of the reply
		}
		return cause
	}
	if cause != nil {
		cause = Explain(cause)
	}
	var failure *api.Failure
	out := s.output()
	*out, failure = s.pipe.End(*out, cause)
	if err := s.flush(); failure == nil {
		return err
	}
	s.backend.Doubt()
	return failure
}

// copyAll returns nil at the end of the backend's reply, or when the stages have had enough of it.
func (s *streamer) copyAll() error {
	for {
		s.events = sse.Framer{Limit: s.maxEvent, Abridge: s.pipe.Abridge}
		s.reply.DropHeader()
		s.reply.SetHeartbeat(s.heartbeat())
		s.reply.AwaitToken(s.run.Generating)
		_, err := io.Copy(s, s.source)
		if err == nil {
			err = s.rewriteRest()
		}
		if err != nil && !errors.Is(err, errEnough) {
			return err
		}
		if !s.run.Paused() || s.left != nil {
			return nil
		}
		if err := s.resume(); err != nil {
			return err
		}
	}
}

// rewriteRest deals with an event that the stream ended in. Inlined, it would add to
// the stack under every event.
//
//go:noinline
func (s *streamer) rewriteRest() error { return s.rewrite(s.events.End()) }

func (s *streamer) Write(piece []byte) (int, error) {
	for rest := piece; len(rest) > 0; {
		e, after, err := s.events.Cut(rest)
		if rest = after; err == nil {
			err = s.rewrite(e)
		}
		if err != nil {
			return 0, err
		}
	}
	s.forward()
	return len(piece), s.follow()
}

func (s *streamer) rewrite(e sse.Event) (err error) {
	if e.Raw == nil {
		return nil
	}
	out := s.output()
	*out, err = s.pipe.Event(*out, e)
	switch {
	case err != nil:
		return err
	case s.run.Stopped(), s.run.Paused():
		return errEnough
	case s.run.Held() > 0 && s.run.Held() > s.options.ReplyBody:
		return api.ErrHeldTooMuch
	case len(*out) > maxBurst:
		s.forward()
	}
	return nil
}

// forward is flush between events. Without a client, those that have arrived are still counted.
func (s *streamer) forward() {
	if s.flush() != nil {
		s.reply.HangUp()
	}
}

// heartbeat returns what sends the heartbeats, if there are any.
func (s *streamer) heartbeat() upstream.Heartbeat {
	interval := s.config.Heartbeat.Interval
	if interval == 0 || s.options.Observe {
		return nil
	}
	return func() (next time.Time, err error) {
		if time.Since(s.wrote) >= interval {
			out := s.output()
			*out, s.wrote = s.pipe.Heartbeat(*out), time.Now()
			err = s.flush()
		}
		return s.wrote.Add(interval), err
	}
}

func (s *streamer) output() *[]byte {
	if s.out == nil {
		s.out = bytebuf.Borrow()
	}
	return s.out
}

func (s *streamer) flush() error {
	out := s.out
	if out == nil {
		return nil
	}
	s.out = nil
	defer bytebuf.Return(out)
	if len(*out) == 0 {
		return nil
	}
	// The usage follows the finish, at which many clients leave.
	complete := s.run.Complete()
	if complete {
		s.reply.Linger()
	}
	if s.left == nil {
		_, s.left = s.w.Write(*out)
	}
	if s.wrote = time.Now(); !complete {
		return s.left
	}
	s.sentAll = s.sentAll || s.left == nil
	return nil
}

// resume stops the backend and has it continue after the block that a stage closed.
func (s *streamer) resume() error {
	const problem = "the proxy ended the reasoning, but the backend did not continue with an answer"
	s.closeReply()
	if err := s.flush(); err != nil {
		return err
	}
	if s.request == nil {
		return api.Failf(http.StatusInternalServerError, "a stage paused a reply that cannot be continued, or without calling Request.Expect")
	}
	out, err := s.encode(s.run.Resume())
	if err != nil {
		return api.Failf(http.StatusBadGateway, "%s: %v", problem, err)
	}
	s.resumed++
	out.Heartbeat, out.Number = s.heartbeat(), s.resumed
	if err := s.send(out); err != nil {
		f := Explain(err)
		return &api.Failure{Status: f.Status, Message: problem + ": " + f.Message, Cause: err}
	}
	if s.status() != http.StatusOK || !upstream.IsEventStream(s.reply.Header().ContentType()) {
		// Its message may quote the reasoning, so only its kind is passed on.
		said, _ := s.readWhole()
		return api.Failf(http.StatusBadGateway, "%s: it answered with status %d %.40s", problem, s.status(), gjson.GetBytes(said, "error.type").Str)
	}
	return nil
}
