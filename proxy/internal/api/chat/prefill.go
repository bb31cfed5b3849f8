package chat

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/backend"
	"thinkwire/sse"
	"thinkwire/stages"
)

// writePrefill turns the request into one that continues from Send.Prefill.
func (e *codec) writePrefill(body api.Body, r *stages.Request) (api.Body, error) {
	form, text := e.dialect.Prefill, r.Send.Prefill.Text
	opener, closer := r.Format.Frame()
	afterOpener, leads := bytes.CutPrefix(text, []byte(opener))
	switch {
	case !leads:
		return body, errors.New("the text to continue from does not begin with a block")
	case e.dialect.RendersHarmony(r.Format):
		form = backend.PrefillForm{Field: "reasoning"}
		text, _, _ = bytes.Cut(afterOpener, []byte(closer))
	case form.Field != "content", form.FollowsPrompt && r.Start(nil).Inside:
		text = afterOpener
	}
	message := api.JSON(`{"role":"assistant","content":""}`).Set(form.Field, string(sse.AppendString(nil, text)))
	body = body.WithMessages(append(slices.Collect(body.Messages()), string(message)))
	for _, flag := range form.Flags {
		body = body.Set(flag.Key, flag.Value)
	}
	if r.Format.Repeats {
		body = e.forbidOpener(body, r)
	}

	if least := body.Get("min_tokens"); least.Type != gjson.Null {
		body = body.Set("min_tokens", strconv.Itoa(max(int(least.Int())-r.Send.Prefill.Tokens, 0)))
	}
	// The first generation may still be filed under the client's id.
	return body.Delete("request_id").Delete("rid"), nil
}

// forbidOpener keeps a model whose budget is spent from beginning another block.
func (e *codec) forbidOpener(body api.Body, r *stages.Request) api.Body {
	opener := r.Format.Open[0]
	if m := r.Format.Messages; m != nil {
		opener = strings.TrimSuffix(opener, m.Body[0]) // only a word's last token is banned, which must be the channel
	}
	if e.dialect.BansWords() {
		if !body.Get("bad_words").IsArray() {
			body = body.Set("bad_words", "[]")
		}
		return body.Set("bad_words.-1", api.Quote(opener))
	}
	if ids, _ := r.Backend.Vocabulary(opener); len(ids) == 1 {
		return body.Set("logit_bias.:"+strconv.Itoa(int(ids[0])), "-100")
	}
	r.Backend.Notice("thinking_budget: the backend cannot be told to forbid this model's opener, so a block that opens after " +
		"the budget was spent has no limit; if the model writes one block only, set a format that has one, such as think")
	return body
}
