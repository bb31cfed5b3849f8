package mock

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"thinkwire/bench/internal/script"
)

const (
	vllmVersion = "0.10.2" // the release whose wire format the mock follows
	maxModelLen = 1 << 25  // advertised, not enforced
)

func (s *Server) version(w http.ResponseWriter, _ *http.Request, _ []byte) error {
	send(w, http.StatusOK, []byte(`{"version":"`+vllmVersion+`"}`))
	return nil
}

func (s *Server) models(w http.ResponseWriter, _ *http.Request, _ []byte) error {
	send(w, http.StatusOK, fmt.Appendf(nil,
		`{"object":"list","data":[{"id":%[1]s,"object":"model","created":%[2]d,"owned_by":"vllm",`+
			`"root":%[1]s,"parent":null,"max_model_len":%[3]d,"permission":[]}]}`,
		quote(s.options.Model), time.Now().Unix(), maxModelLen))
	return nil
}

func (s *Server) tokenize(w http.ResponseWriter, _ *http.Request, body []byte) error {
	var req struct {
		script.Request
		Prompt *string `json:"prompt"`
	}
	if err := json.Unmarshal(body, &req); err != nil {
		return err
	}
	if err := s.checkModel(req.Model); err != nil {
		return err
	}
	var text string
	switch {
	case req.Prompt != nil:
		text = *req.Prompt
	case len(req.Messages) > 0:
		text, _ = s.render(&req.Request)
	default:
		return errors.New("either prompt or messages is required")
	}
	ids := s.tokenizer.Encode(text)
	reply := fmt.Appendf(nil, `{"count":%d,"max_model_len":%d,"tokens":`, len(ids), maxModelLen)
	send(w, http.StatusOK, append(appendInts(reply, ids), `,"token_strs":null}`...))
	return nil
}

func (s *Server) detokenize(w http.ResponseWriter, _ *http.Request, body []byte) error {
	var req struct {
		Model  string `json:"model"`
		Tokens []int  `json:"tokens"`
	}
	if err := json.Unmarshal(body, &req); err != nil {
		return err
	}
	if err := s.checkModel(req.Model); err != nil {
		return err
	}
	text, err := s.tokenizer.Decode(req.Tokens)
	if err != nil {
		return err
	}
	send(w, http.StatusOK, fmt.Appendf(nil, `{"prompt":%s}`, quote(text)))
	return nil
}
