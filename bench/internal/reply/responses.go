package reply

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/tidwall/gjson"
)

// addResponses reads an event of the Responses API, or a whole response.
func (b *builder) addResponses(event gjson.Result) *Fault {
	switch event.Get("type").Str {
	case "":
		return cmp.Or(b.addOutput(event), b.endResponse(event))
	case "response.reasoning_text.delta", "response.reasoning_summary_text.delta":
		return b.addText(0, event.Get("delta").Str, "")
	case "response.output_text.delta":
		return b.addText(0, "", event.Get("delta").Str)
	case "response.output_item.added":
		return b.addItem(event.Get("item"))
	case "response.function_call_arguments.delta":
		return b.addCall(0, lastCall, "", "", event.Get("delta").Str)
	case "response.completed", "response.incomplete", "response.failed":
		b.done = true
		response := event.Get("response")
		return cmp.Or(b.endResponse(response), b.matchOutput(response))
	case "error":
		return Faultf(ErrorEvent, "%s", Excerpt(event.Raw))
	}
	return nil
}

func (b *builder) addOutput(response gjson.Result) (fault *Fault) {
	for _, item := range response.Get("output").Array() {
		fault = cmp.Or(fault, b.addItem(item))
	}
	return fault
}

func (b *builder) addItem(item gjson.Result) *Fault {
	switch item.Get("type").Str {
	case "reasoning":
		return b.addText(0, cmp.Or(joinTexts(item.Get("content")), joinTexts(item.Get("summary"))), "")
	case "message":
		return b.addText(0, "", joinTexts(item.Get("content")))
	case "function_call":
		return b.addCall(0, newCall, item.Get("call_id").Str, item.Get("name").Str, item.Get("arguments").Str)
	}
	return nil
}

func joinTexts(parts gjson.Result) (text string) {
	for _, part := range parts.Array() {
		text += part.Get("text").Str
	}
	return text
}

func (b *builder) endResponse(response gjson.Result) *Fault {
	if failure := response.Get("error"); failure.Type != gjson.Null {
		return Faultf(ErrorEvent, "%s", Excerpt(failure.Raw))
	}
	if usage := response.Get("usage"); usage.IsObject() {
		b.usage = usage.Raw
	}
	reason := response.Get("status").Str
	switch {
	case response.Get("incomplete_details.reason").Str == "max_output_tokens":
		reason = "length"
	case reason == "completed" && len(b.Choices) > 0 && len(b.Choices[0].Calls) > 0:
		reason = "tool_calls"
	case reason == "completed":
		reason = "stop"
	}
	return b.addFinish(0, reason)
}

// matchOutput checks the last event's copy of the output, which some clients read instead of the deltas.
func (b *builder) matchOutput(response gjson.Result) *Fault {
	var copied builder
	if fault := cmp.Or(copied.addOutput(response), copied.addFinish(0, "")); fault != nil || len(b.Choices) == 0 {
		return fault
	}
	got, want := &copied.Choices[0], &b.Choices[0]
	sameCall := func(a, b Call) bool { return a.ID == b.ID && a.Name == b.Name && bytes.Equal(a.Arguments, b.Arguments) }
	if !slices.EqualFunc(got.Calls, want.Calls, sameCall) {
		return Faultf(WrongCall, "the calls in the last event are not those that were streamed")
	}
	return cmp.Or(
		compareText("the last event's reasoning", got.Reasoning(), want.Reasoning()),
		compareText("the last event's text", got.Content(), want.Content()),
	)
}
