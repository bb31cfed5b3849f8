package responses

import (
	"fmt"

	"thinkwire/proxy/internal/codec/blocks"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
	"thinkwire/stages"
)

const countKey = "reasoning_tokens"

func readUsage(usage sse.Value) stages.Usage {
	return stages.Usage{
		Prompt:     usage.Get("input_tokens").Count(),
		Cached:     usage.Get("input_tokens_details").Get("cached_tokens").Count(),
		Completion: usage.Get("output_tokens").Count(),
		Reasoning:  usage.Get(blocks.Details).Get(countKey).Count(),
	}
}

// madeUsage returns the members of a usage. Clients need numbers in it, so a
// count that is unknown reads 0.
func madeUsage(u *stages.Usage) string {
	input, output := max(u.Prompt, 0), max(u.Completion, 0)
	return fmt.Sprintf(`"input_tokens":%d,"input_tokens_details":{"cached_tokens":%d},"output_tokens":%d,"total_tokens":%d`,
		input, max(u.Cached, 0), output, input+output)
}

// A recounter counts a response by the token ids that vLLM can put into its last
// event. By then the text has been sent, so the ids go through filters of their own.
type recounter struct {
	second  *reply.Run // nil if no ids will come
	trace   *stages.Trace
	unasked bool // only the proxy wants the ids
}

func newRecounter(r *stages.Request, another func() *reply.Run) recounter {
	if !r.Send.Extras.Has(stages.IDs) {
		return recounter{}
	}
	return recounter{second: another(), trace: r.Trace, unasked: !r.Asked.Extras.Has(stages.IDs)}
}

// recount settles the totals of run, or returns nil if the ids give no exact count.
func (c *recounter) recount(run *reply.Run, response sse.Value, given stages.Usage, finish stages.Finish) *stages.Usage {
	prompt, output := only(response.Get("input_messages")), only(response.Get("output_messages"))
	if c.second == nil || output.Get("tokens").CountsLen() != given.Completion || given.Completion == 0 {
		return nil
	}
	d := c.second.Next(0)
	d.Answer, d.Finish = output.Get("message").Text(), finish
	for id := range output.Get("tokens").Counts(0) {
		d.IDs = append(d.IDs, int32(id))
	}
	for id := range prompt.Get("tokens").Counts(reply.PromptTail) {
		d.PromptTail = append(d.PromptTail, int32(id))
	}

	trace := *c.trace // it is to say how the text was split
	c.second.Filter(d)
	u := c.second.Totals(given)
	trace.Source = c.trace.Source
	*c.trace = trace
	if !u.Counted || u.Doubt != "" {
		return nil
	}
	return run.Adopt(u)
}

// only returns the element of a list that has exactly one.
func only(list sse.Value) (element sse.Value) {
	for next := range list.Items() {
		if element.Exists() {
			return sse.Value{}
		}
		element = next
	}
	return element
}

// stripMessages takes out the ids that the client did not ask for, and the text
// that comes with them.
func (c *recounter) stripMessages(response sse.Value) {
	for _, key := range [...]string{"input_messages", "output_messages"} {
		if c.unasked && !response.Get(key).IsNull() {
			response.Set(key, []byte("null"))
		}
	}
}
