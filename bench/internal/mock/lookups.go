package mock

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/tidwall/gjson"

	"thinkwire/bench/internal/script"
)

const (
	vllmVersion = "0.35.0" // the release whose wire format the mock follows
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
	var p prompt
	if text := gjson.GetBytes(body, "prompt"); text.Type == gjson.String {
		p.end = s.tokenizer.Encode(text.Str) // all of it, as a proxy counts by this
	} else {
		req, err := script.ParseRequest(body)
		if err != nil {
			return err
		}
		p, _ = s.render(req)
	}
	if err := s.checkModel(gjson.GetBytes(body, "model").Str); err != nil {
		return err
	}
	reply := fmt.Appendf(nil, `{"count":%d,"max_model_len":%d,"tokens":`, p.tokens(), maxModelLen)
	send(w, http.StatusOK, append(p.appendIDs(reply), `,"token_strs":null}`...))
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
