package proxytest

import (
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// A storedResponse is what an engine that [Engine.Stores] keeps of a response.
type storedResponse struct {
	final, queued object
	events        []object
	conversation  []int // the ids of the prompt and of the output
	state         string
}

// The states of a response in the background that nobody has fetched yet.
const (
	stateQueued    = "queued"
	stateCancelled = "cancelled"
)

// createResponse answers a POST to [Responses].
func (e *Engine) createResponse(_ *http.Request, request gjson.Result) apiReply {
	stream, background := request.Get("stream").Bool(), request.Get("background").Bool()
	keep := e.Stores && request.Get("store").Raw != "false"
	if background && !keep {
		return apiError(http.StatusBadRequest, "background", "The background mode needs a response that is stored.")
	}
	var earlier []int
	if id := request.Get("previous_response_id").Str; id != "" {
		previous, found := e.stored[id]
		if !found {
			return responseNotFound(id)
		}
		earlier = previous.conversation
	}

	identity := e.newIdentity(request)
	response := e.respond(request, identity, earlier)
	if keep {
		if e.stored == nil {
			e.stored = map[string]*storedResponse{}
		}
		e.stored[identity["id"].(string)] = response
	}
	switch {
	case stream:
		return apiReply{events: response.events}
	case background:
		response.state = stateQueued
		return apiReply{whole: response.queued}
	}
	return apiReply{whole: response.final}
}

// newIdentity returns the members that every form of a new response has.
func (e *Engine) newIdentity(request gjson.Result) object {
	if !e.Stores {
		return object{"id": "resp_1"}
	}
	e.responseCount++
	identity := object{"id": "resp_" + strconv.Itoa(e.responseCount)}
	for _, key := range []string{"metadata", "previous_response_id", "background"} {
		if value := request.Get(key); value.Exists() {
			identity[key] = value.Value()
		}
	}
	return identity
}

// storedRoute answers the routes below [Responses].
func (e *Engine) storedRoute(r *http.Request, _ gjson.Result) apiReply {
	id, action, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, Responses+"/"), "/")
	response, found := e.stored[id]
	switch {
	case !found:
		return responseNotFound(id)
	case r.Method == http.MethodGet && action == "":
		return response.fetch(r)
	case r.Method == http.MethodPost && action == "cancel":
		return response.cancel()
	}
	return apiError(http.StatusMethodNotAllowed, "", "Method Not Allowed")
}

// fetch finds a queued response complete, so that no test has to wait for one.
func (s *storedResponse) fetch(r *http.Request) apiReply {
	if s.state == stateCancelled {
		return s.cancelled()
	}
	s.state = ""
	query := r.URL.Query()
	if stream, _ := strconv.ParseBool(query.Get("stream")); !stream {
		return apiReply{whole: s.final}
	}
	first := 0
	if after, err := strconv.Atoi(query.Get("starting_after")); err == nil {
		first = min(max(after+1, 0), len(s.events))
	}
	return apiReply{events: s.events[first:]}
}

func (s *storedResponse) cancel() apiReply {
	if s.state != stateQueued {
		return apiError(http.StatusBadRequest, "response_id", "Cannot cancel a synchronous response.")
	}
	s.state = stateCancelled
	return s.cancelled()
}

func (s *storedResponse) cancelled() apiReply {
	response := maps.Clone(s.queued)
	response["status"] = stateCancelled
	return apiReply{whole: response}
}

func responseNotFound(id string) apiReply {
	return apiError(http.StatusNotFound, "response_id", "Response with id '"+id+"' not found.")
}

// apiError has the shape of vLLM's errors.
func apiError(status int, param, message string) apiReply {
	return apiReply{status: status, whole: object{"error": object{"message": message, "type": "invalid_request_error", "param": param, "code": status}}}
}
