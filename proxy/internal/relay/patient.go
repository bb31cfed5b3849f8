package relay

import (
	"io"

	"thinkwire/proxy/internal/upstream"
)

// A PatientWriter writes to the client, and has the reply read on if that leaves: as far as it has
// arrived or, once Waits reports that nothing more is being generated, to the usage at its end.
type PatientWriter struct {
	Client io.Writer
	Reply  *upstream.Reply
	Waits  func() bool

	Err error // of a write that was passed over
}

func (w *PatientWriter) Write(p []byte) (int, error) {
	waits := w.Waits()
	if waits {
		w.Reply.Linger()
	}
	if w.Err == nil {
		_, w.Err = w.Client.Write(p)
	}
	if w.Err != nil && !waits {
		w.Reply.HangUp()
	}
	return len(p), nil
}
