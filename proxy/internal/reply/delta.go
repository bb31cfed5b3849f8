package reply

import (
	"slices"

	"thinkwire/stages"
)

// maxJump is the most tokens that one step of a running total is believed to hold.
const maxJump = 1 << 16

// PromptTail is how many of a prompt's last ids are needed to see how it ends.
const PromptTail = 8

// PromptText is how many of its last bytes are.
const PromptText = 128

// A Delta is what a reader found about one choice in an event or a whole reply.
// It borrows from that event.
type Delta struct {
	Choice            int // below MaxChoices
	Reasoning, Answer []byte
	Call              bool   // the backend parsed a tool call
	Calls             []byte // those calls as chat's tool_calls, if they can be sent later
	Finish            stages.Finish
	Stop              []byte // see [stages.Chunk]
	FollowsTool       bool

	IDs        []int32
	Logprobs   []Logprob
	PromptTail []int32
	PromptText []byte

	// Each of these may be stages.Unknown. Total is the choice's running total, and
	// Counted the backend's own count of the reasoning in it.
	Total, Counted, Prompt, Cached int
}

// A Logprob is one token's entry.
type Logprob struct {
	ID        int32 // or stages.Unknown
	Text, Raw []byte
}

// Next returns an empty Delta for a reader to fill, reusing the last one's memory.
func (r *Run) Next(choice int) *Delta {
	r.borrow()
	d := &r.delta
	clear(d.Logprobs)
	*d = Delta{
		Choice: choice, IDs: d.IDs[:0], Logprobs: d.Logprobs[:0], PromptTail: d.PromptTail[:0],
		Total: stages.Unknown, Counted: stages.Unknown, Prompt: stages.Unknown, Cached: stages.Unknown,
	}
	return d
}

func (d *Delta) spans(spans []stages.Span) []stages.Span {
	if len(d.Reasoning) > 0 {
		spans = append(spans, stages.Span{Kind: stages.Reasoning, Text: d.Reasoning})
	}
	if len(d.Answer) > 0 {
		spans = append(spans, stages.Span{Kind: stages.Answer, Text: d.Answer})
	}
	if d.Call {
		spans = append(spans, stages.Span{Kind: stages.Call, Parsed: d.Calls})
	}
	return spans
}

// makeTokens appends a token for each id, logprob or step of the running total.
// What is known goes to the last of them: it is the first that a parser drops.
func (c *choice) makeTokens(tokens []stages.Token, d *Delta) []stages.Token {
	n := max(len(d.IDs), len(d.Logprobs))
	if jump := c.base + d.Total - c.tokens; d.Total != stages.Unknown && jump <= maxJump {
		n, c.tracked = max(n, jump), true
	}
	if len(d.IDs) > 0 || len(d.PromptTail) > 0 {
		c.tracked = true
	}
	c.hasIDs = c.hasIDs || len(d.IDs) > 0
	c.tokens += n

	blank := c.guess(d)
	tokens = slices.Grow(tokens, n)
	for i := range n {
		t := blank
		if at := i - (n - len(d.Logprobs)); at >= 0 {
			t.ID, t.Text, t.Logprob = d.Logprobs[at].ID, d.Logprobs[at].Text, d.Logprobs[at].Raw
		}
		if at := i - (n - len(d.IDs)); at >= 0 {
			t.ID, t.Text = d.IDs[at], nil
		} else {
			t.Dropped = c.hasIDs
		}
		tokens = append(tokens, t)
	}
	return tokens
}

// guess labels tokens by the field beside them, which is all there is to go by
// without a splitter.
func (c *choice) guess(d *Delta) stages.Token {
	c.fieldThought = c.fieldThought || len(d.Reasoning) > 0
	wasAnswering := c.fieldAnswering
	if len(d.Reasoning) > 0 || len(d.Answer) > 0 || d.Call {
		c.fieldAnswering = len(d.Reasoning) == 0
	}
	// After reasoning, only a token in the midst of the answer is beyond doubt.
	midAnswer := wasAnswering && c.fieldAnswering
	t := stages.Token{ID: stages.Unknown, Guess: c.fieldThought && !midAnswer}
	if len(d.Reasoning) > 0 {
		t.Kind = stages.Reasoning
	}
	return t
}
