package reasoningsplit

import (
	"slices"
	"strings"
	"unicode/utf8"

	"thinkwire/stages"
)

// A vocabulary holds the token ids of a format's markers.
type vocabulary struct {
	markerTokens
	// opener is the usual opener with its label; the first openerLen ids are the opener's own.
	opener    []int32
	openerLen int
	// ascii is set if no marker can begin with a token that is part of a character.
	ascii bool
}

// markerTokens are the markers that are one token each.
type markerTokens []markerToken

type markerToken struct {
	text string
	id   int32
}

func lookUpVocabulary(g *grammar, backend stages.Backend) vocabulary {
	v := vocabulary{ascii: true}
	if !g.format.Splits() {
		return v
	}
	for _, text := range g.texts {
		if strings.TrimSpace(text) == "" {
			continue
		}
		if ids, _ := backend.Vocabulary(text); len(ids) == 1 {
			v.markerTokens = append(v.markerTokens, markerToken{text, ids[0]})
		} else if text[0] >= utf8.RuneSelf {
			v.ascii = false
		}
	}
	opener, _ := backend.Vocabulary(g.format.Open[0])
	v.opener, v.openerLen = opener, len(opener)
	if g.format.Label != "" {
		v.opener, _ = backend.Vocabulary(g.format.Open[0] + g.format.Label)
	}
	return v
}

// markerOf returns the marker that t is, or "".
func (all markerTokens) markerOf(t *stages.Token) string {
	for _, a := range all {
		if t.ID == a.id || t.ID == stages.Unknown && string(t.Text) == a.text {
			return a.text
		}
	}
	return ""
}

func (v *vocabulary) isSingleToken(marker string) bool {
	return slices.ContainsFunc(v.markerTokens, func(a markerToken) bool { return a.text == marker })
}

// detokenize returns the text of tokens, less a last character that they leave
// incomplete.
func detokenize(backend stages.Backend, tokens []stages.Token) (text string, ok bool) {
	if len(tokens) == 0 {
		return "", true
	}
	if tokens[0].ID == stages.Unknown && tokens[0].Text != nil {
		return spelling(tokens), true
	}
	ids := make([]int32, len(tokens))
	for i, t := range tokens {
		ids[i] = t.ID
		if t.ID == stages.Unknown {
			return "", false
		}
	}
	text, ok = backend.Detokenize(ids)
	return strings.TrimRight(text, string(utf8.RuneError)), ok
}

// spelling returns the text of tokens by their logprobs.
func spelling(tokens []stages.Token) string {
	var text strings.Builder
	for i := range tokens {
		text.Write(tokens[i].Text)
	}
	return text.String()
}

// spell reports whether tokens are those of text, by their logprobs.
func spell(tokens []stages.Token, text []byte) bool {
	return len(text) > 0 && len(tokens) > 0 && len(tokens[0].Text) > 0 && spelling(tokens) == string(text)
}
