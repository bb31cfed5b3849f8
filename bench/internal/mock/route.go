package mock

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
)

const maxRequestBody = 256 << 20

// A route answers a request, or returns why it refuses to.
type route func(w http.ResponseWriter, r *http.Request, body []byte) error

// ServeHTTP implements [http.Handler], with refusals in vLLM's error shape.
func (answer route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), maxRequestBody)+bytes.MinRead))
	_, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, maxRequestBody))
	if err == nil {
		err = answer(w, r, body.Bytes())
	}
	if err == nil {
		return
	}
	status, kind := http.StatusBadRequest, "BadRequestError"
	if _, unknown := errors.AsType[unknownModelError](err); unknown {
		status, kind = http.StatusNotFound, "NotFoundError"
	}
	send(w, status, fmt.Appendf(nil, `{"error":{"message":%s,"type":%q,"param":null,"code":%d}}`,
		quote(err.Error()), kind, status))
}

type unknownModelError string

func (model unknownModelError) Error() string {
	return "The model `" + string(model) + "` does not exist."
}

// checkModel lets a request leave the model out, as vLLM does.
func (s *Server) checkModel(model string) error {
	if model != "" && model != s.options.Model {
		return unknownModelError(model)
	}
	return nil
}

func send(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // fails only if the client has left
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // a string always has an encoding
	return quoted
}
