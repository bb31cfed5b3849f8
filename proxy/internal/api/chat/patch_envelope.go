package chat

import (
	"thinkwire/proxy/internal/api"
	"thinkwire/sse"
)

// keepEnvelope remembers what identifies the stream, for the events that the
// proxy makes itself.
func (w *patcher) keepEnvelope(root sse.Value) {
	w.run.Result.SetID(root.Get("id").Text())
	envelope := append(make([]byte, 0, 192), '{')
	for _, key := range [...]string{"id", "object", "created", "model"} {
		if value := root.Get(key); value.Exists() {
			envelope = append(append(sse.AppendString(api.Separate(envelope), key), ':'), value.Raw()...)
		}
	}
	w.envelope = append(api.Separate(envelope), `"choices":[]}`...)
}

func (w *patcher) loadEnvelope() sse.Value {
	envelope := w.envelope
	if envelope == nil {
		envelope = []byte(`{"id":"","object":"chat.completion.chunk","created":0,"model":"","choices":[]}`)
	}
	root, _ := w.spare.Load(envelope, w.options.Nesting) // made of valid parts
	return root
}

// appendMade appends an event of the proxy's own with that list of choices.
func (w *patcher) appendMade(dst, choices []byte) []byte {
	root := w.loadEnvelope()
	root.Set("choices", choices)
	return sse.AppendData(dst, root)
}

// adopt makes an event of a continuation part of the first reply.
func (w *patcher) adopt(root sse.Value) {
	first := w.loadEnvelope()
	for _, key := range [...]string{"id", "created"} {
		if value := first.Get(key); value.Exists() {
			root.Set(key, value.Raw())
		}
	}
}
