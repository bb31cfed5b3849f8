package relay

import (
	"io"

	"thinkwire/proxy/internal/upstream"
)

// A PatientWriter writes to the client. Once Waits reports that nothing more is being generated,
// the client's leaving no longer ends the reading of the reply, whose usage comes last.
type PatientWriter struct {
	Client io.Writer
	Reply  *upstream.Reply
	Waits  func() bool

	Err error // of a write that was passed over
}

func (w *PatientWriter) Write(p []byte) (int, error) {
	if !w.Waits() {
		return w.Client.Write(p)
	}
	if w.Reply.Linger(); w.Err == nil {
		_, w.Err = w.Client.Write(p)
	}
	return len(p), nil
}
