package chat

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/tidwall/gjson"

	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/codec"
	"thinkwire/sse"
	"thinkwire/stages"
)

// writePrefill turns the request into one that continues from Send.Prefill.
func (e *exchange) writePrefill(body codec.Body, r *stages.Request) (codec.Body, error) {
	form, text := e.dialect.Prefill, r.Send.Prefill.Text
	opener, _ := r.Format.Frame()
	afterOpener, leads := bytes.CutPrefix(text, []byte(opener))
	message := codec.Body(`{"role":"assistant","content":""}`)
	switch inField := form.Field != "content"; {
	case inField && !leads:
		return nil, errors.New("it cannot continue a reply whose answer began before its reasoning")
	case inField, form.FollowsPrompt && r.Start(nil).Inside:
		text = afterOpener
	}
	message = message.Set(form.Field, string(sse.AppendString(nil, text)))
	body = body.Set("messages.-1", string(message))
	for _, flag := range form.Flags {
		body = body.Set(flag.Key, flag.Value)
	}

	if least := gjson.Get(bytebuf.View(body), "min_tokens"); least.Type != gjson.Null {
		body = body.Set("min_tokens", strconv.Itoa(max(int(least.Int())-r.Send.Prefill.Tokens, 0)))
	}
	// The first generation may still be filed under the client's id.
	return body.Delete("request_id").Delete("rid"), nil
}
