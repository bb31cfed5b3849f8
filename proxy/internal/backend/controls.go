package backend

import (
	"slices"
	"strings"
)

// controlIDs is how many ids Mistral's tokenizers set aside for control tokens, from 0.
const controlIDs = 1000

// controlToken returns the id of a marker that the model writes as one token, although
// its tokenizer makes several of the same text. Mistral's does, so that no message can
// hold a control token.
func (s *Session) controlToken(marker string, spelled []int32) (id int32, found bool) {
	if len(spelled) < 2 || len(s.sample.ids) == 0 || s.sample.text == "" || !isBracketed(marker) {
		return 0, false
	}
	server, d, name, prompt := s.server, s.Dialect(), s.name, s.sample
	controls, err := s.known().controls.get(s, "", freshness{}, func() ([]string, error) { return server.controlTokens(d, name, prompt) })
	s.note(err)
	id = int32(slices.Index(controls, marker))
	return id, id >= 0 && !slices.Contains(spelled, id)
}

func isBracketed(text string) bool {
	return strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") || strings.HasPrefix(text, "<") && strings.HasSuffix(text, ">")
}

// spellsOut reports whether a marker in a message would reach the model as plain text.
func (s *Session) spellsOut(marker string) bool {
	spelled, _ := s.spelling(marker)
	_, isControl := s.controlToken(marker, spelled)
	return isControl
}

// controlTokens returns the texts of the first ids, if the tokenizer spells out those of a prompt.
func (s *Server) controlTokens(d *Dialect, model string, prompt rendering) ([]string, error) {
	if d.detokenize.path == "" {
		return nil, nil
	}
	again, err := s.tokenize(s.ctx, d, model, prompt.text)
	if err != nil || len(again) <= len(prompt.ids) {
		return nil, err
	}
	lineBreak, err := s.tokenize(s.ctx, d, model, "\n")
	if err != nil {
		return nil, err
	}
	ids := make([]int32, 0, 2*controlIDs)
	for id := range int32(controlIDs) {
		ids = append(ids, id, lineBreak[len(lineBreak)-1])
	}
	text, err := s.detokenize(s.ctx, d, model, ids)
	if err != nil || strings.Count(text, "\n") != controlIDs { // a token with a line break would shift the rest
		return nil, err
	}
	return strings.Split(text, "\n"), nil
}
