package backend

import (
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"thinkwire/stages"
)

// CountPrompt returns how many tokens the prompt for a chat request has, or 0 if the
// backend has no route that tells. As the request is a client's, post must send it
// with that client's credentials, and not with the proxy's.
func (s *Session) CountPrompt(request []byte, post func(path string, body []byte) ([]byte, error)) (int, error) {
	d := s.Dialect()
	if !d.has(stages.Tokenizer) {
		return 0, nil
	}
	ask := func(r route, body []byte) (gjson.Result, error) {
		content, err := post(r.path, body)
		if err != nil {
			return gjson.Result{}, err
		}
		reply, _ := parse(content) // what is no JSON has no tokens
		return reply.Get(r.output), nil
	}
	prompt, err := ask(d.render, request)
	if prompt.Type == gjson.String {
		body, _ := sjson.SetBytes([]byte(withModel(`{"add_special":true}`, s.name)), d.tokenize.input, prompt.Str) // fails only on a bad path
		prompt, err = ask(d.tokenize, body)
	}
	return int(prompt.Get("#").Int()), err
}
