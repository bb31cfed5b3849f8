package chat

import (
	"net/http"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/api/blocks"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
)

// errAborted is for the APIs that have no finish reason to say so with.
var errAborted = &api.Failure{Status: http.StatusBadGateway, Message: "the backend gave up on the reply"}

// A translator reads a chat reply of one choice for a client of another API.
type translator struct {
	reader
	out *blocks.Writer
}

func (t *translator) Read(dst []byte, e sse.Event) ([]byte, error) {
	if len(e.Data) == 0 {
		return dst, t.readDataless(&e)
	}
	t.borrow()
	defer t.giveBack()
	if d, _ := t.readByRule(e.Raw); d != nil {
		return t.write(dst, sse.Value{}, &noParts, d)
	}
	t.ruleHolds = false
	return t.readEvent(dst, &e)
}

// noParts stand for an event that fits the rule, and so has nothing but its token.
var noParts choiceParts

func (t *translator) readEvent(dst []byte, e *sse.Event) ([]byte, error) {
	root, err := t.load(e.Data, "delta")
	if err != nil {
		return dst, err
	}
	var token plainToken
	running, choices := false, 0
	for choice := range root.Get("choices").Items() {
		at, d := t.read(root, choice, "delta")
		running = t.readRunning(root, d)
		if choices++; at.message.Get("refusal").IsNull() {
			token = t.findPlain(root, &at, d)
		}
		if dst, err = t.write(dst, root, &at, d); err != nil {
			break
		}
	}
	if !t.report(root, running) && err == nil && choices == 1 && token.text.Exists() && t.mayLearn(e) {
		t.keepRule(&token, t.givenPattern(e, root, &token), nil)
	}
	return dst, err
}

func (t *translator) ReadWhole(dst, body []byte) ([]byte, error) {
	t.borrow()
	defer t.giveBack()
	root, err := t.load(body, "message")
	if err != nil {
		return dst, err
	}
	t.report(root, false)
	for choice := range root.Get("choices").Items() {
		at, d := t.readMessage(root, choice)
		if dst, err = t.write(dst, root, &at, d); err != nil {
			return dst, err
		}
	}
	return t.out.End(dst, sse.Event{}), nil
}

// write runs what a choice has through the filters, and hands the result to the writer.
func (t *translator) write(dst []byte, root sse.Value, at *choiceParts, d *reply.Delta) (_ []byte, err error) {
	if d.Choice > 0 || at.otherParts {
		return dst, api.ErrUnreadable // the client's API has no place for it
	}
	c := t.run.Filter(d)
	if c == nil {
		return dst, nil
	}
	if !t.policy.ShowsStop(t.run.Place(c)) {
		c.Stop = nil
	}
	if t.out.Model == "" {
		t.out.Model = string(root.Get("model").Text())
	}
	if string(at.choice.Get("finish_reason").Text()) == "content_filter" {
		t.out.Filtered = true
	}
	dst, err = t.out.Write(dst, c)
	if refusal := at.message.Get("refusal").Text(); err == nil && len(refusal) > 0 {
		dst, err = t.out.Add(dst, blocks.Refusal, refusal)
	}
	if t.run.Result.Aborted {
		err = errAborted
	}
	return dst, err
}
