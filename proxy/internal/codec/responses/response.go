package responses

import (
	"fmt"
	"net/http"

	"thinkwire/proxy/internal/codec"
	"thinkwire/proxy/internal/codec/blocks"
	"thinkwire/sse"
	"thinkwire/stages"
)

// passProgress passes on an event about a response that is not finished.
func (w *rewriter) passProgress(e blocks.Event, kind string) bool {
	response := e.Root.Get("response")
	if !response.IsObject() {
		return false
	}
	w.Run.Result.SetID(response.Get("id").Text())
	if w.Options.ChunkHeartbeat {
		w.progress = w.keep(w.progress, e.Root)
	}
	w.mendResponse(response)
	w.send(e, kind, &responseEventLevel)
	return true
}

// SendHeartbeat implements [blocks.Protocol]. The event has the output so far,
// because some clients replace what they have gathered with it.
func (w *rewriter) SendHeartbeat() {
	if w.progress != nil {
		e := w.Make(w.progress)
		w.mendResponse(e.Root.Get("response"))
		w.send(e, responseInProgress, &responseEventLevel)
	}
}

func (w *rewriter) passEnding(e blocks.Event, kind string) bool {
	response := e.Root.Get("response")
	if !isReadableResponse(response) {
		return false
	}
	w.finish(response, kind == responseFailed)
	w.send(e, kind, &responseEventLevel)
	w.Ended = true
	return true
}

// RewriteWhole implements [blocks.Protocol].
func (w *rewriter) RewriteWhole(response sse.Value) bool {
	if !response.Get("output").IsArray() || !isReadableResponse(response) {
		return false
	}
	status := string(response.Get("status").Text())
	if pending := status == "queued" || status == inProgress; pending && !response.Get("output").HasItems() {
		w.Run.Result.SetID(response.Get("id").Text())
		w.mendResponse(response) // it runs in the background, and there is nothing to count
	} else {
		w.finish(response, status == "failed")
	}
	return true
}

func isReadableResponse(response sse.Value) bool {
	for object := range response.Get("output").Items() {
		if !isReadable(object) {
			return false
		}
	}
	return response.IsObject() && blocks.IsList(response.Get("output"))
}

// finish closes the last item, and mends the final response.
func (w *rewriter) finish(response sse.Value, failed bool) {
	w.Run.Result.SetID(response.Get("id").Text())
	w.readUnstreamed(response.Get("output"))

	given := readUsage(response.Get("usage"))
	reason, finish := response.Get("status").Text(), stages.Stop
	if details := response.Get("incomplete_details").Get("reason").Text(); len(details) > 0 {
		reason = details
	}
	switch {
	case failed:
		finish, w.status, w.Failed = stages.Cut, incomplete, &codec.BackendError{Status: http.StatusOK}
	case len(reason) > 0 && string(reason) != completed:
		finish, w.status = stages.Length, incomplete
	case w.maxTokens > 0 && given.Completion >= w.maxTokens:
		finish = stages.Length // llama.cpp and Ollama call every response completed
	}
	w.Run.Result.SetFinishReason(reason)
	w.Finish(finish)
	w.endItem()

	u := w.recount(w.Run, response, given, finish)
	if u == nil {
		u = w.Run.Totals(given)
	}
	if !failed || response.Get("usage").IsObject() {
		blocks.Publish(response, countKey, u, madeUsage)
	}
	w.mendResponse(response)
}

func (w *rewriter) mendResponse(response sse.Value) {
	w.mendOutput(response)
	if response.Get("output_text").IsString() {
		blocks.MendText(response, "output_text", w.answer())
	} else if w.Hiding.Hides() {
		response.Delete("output_text")
	}
	if w.Hiding == stages.Enforced && !response.Get("error").IsNull() {
		response.Set("error", fmt.Appendf(nil, `{"code":"server_error","message":%q}`, codec.Withheld))
	}
	w.stripMessages(response)
	responseLevel.Scrub(response, w.Hiding)
}

func (w *rewriter) answer() (text []byte) {
	for _, it := range w.output {
		for _, p := range it.parts {
			if p.kind == outputText {
				text = append(text, p.text...)
			}
		}
	}
	return text
}

// SendError implements [blocks.Protocol]. A made event has the error twice, as
// OpenAI's do: its Python SDK raises only on the nested one.
func (w *rewriter) SendError(e blocks.Event, status int, message string) {
	if !e.Root.Exists() {
		e = w.Make(codec.OpenAIError(status, message))
		e.Root.Set("code", e.Root.Get("error").Get("type").Raw())
		e.Root.SetText("message", []byte(message))
		e.Root.Set("param", []byte("null"))
	}
	w.send(e, "error", &errorEventLevel)
}
