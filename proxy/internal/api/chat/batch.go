package chat

import (
	"cmp"
	"strconv"

	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/backend"
	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
)

// parseBatch reads a request whose messages are a list of conversations.
func parseBatch(raw api.Body, server api.Server, options api.Options) (*api.Request, error) {
	c := &codec{body: raw, server: server, options: options}
	r, err := c.parse()
	r.Choices, r.MovesStart, r.Prompt = 0, "", backend.Prompt{}
	readSwitches(c.members, &r.Prompt)
	for conversation := range sse.Elements(c.members.Raw("messages")) {
		if r.Choices++; conversation[0] == '[' {
			c.readMessages(sse.Elements(conversation), r)
		}
	}
	if r.Choices > reply.MaxChoices {
		c.members.Fail("messages", "must have at most "+strconv.Itoa(reply.MaxChoices)+" conversations")
	}
	// The reply shows no prompt, each conversation's may end otherwise, and the route ignores some switches.
	r.Choices, r.Prompt.Altered = max(r.Choices, 1), true
	server.Withdraw([]backend.Addition{backend.AddedStream, backend.AddedSpecial, backend.AddedUnspaced})
	return r, cmp.Or(err, c.members.Err())
}
