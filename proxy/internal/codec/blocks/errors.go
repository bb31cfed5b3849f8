package blocks

import (
	"cmp"

	"thinkwire/proxy/internal/codec"
	"thinkwire/sse"
	"thinkwire/stages"
)

func isError(root sse.Value) bool {
	kind := TypeOf(root)
	return kind == "error" || kind == "" && codec.IsError(root)
}

func (r *Reply) backendError(root sse.Value) *codec.BackendError {
	return codec.NewBackendError(root, r.Hiding == stages.Enforced, r.errorBody)
}

// passError ends the stream with the backend's error. One in the shape of a chat
// error, which the API's clients would not notice, is put into the API's own.
func (r *Reply) passError(e Event) {
	r.interrupt()
	r.Failed = r.backendError(e.Root)
	reported := e.Root.Get("error")
	message := cmp.Or(string(reported.Get("message").Text()), string(reported.Text()), string(e.Root.Get("message").Text()), r.Failed.Error())
	if r.Hiding == stages.Enforced {
		e, message = Event{}, codec.Withheld
	} else if TypeOf(e.Root) != "error" {
		e = Event{}
	}
	r.protocol.SendError(e, r.Failed.Status, message)
}
