package relay

import (
	"errors"
	"io"

	"github.com/tidwall/gjson"

	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/api"
	"thinkwire/proxy/internal/memory"
	"thinkwire/proxy/internal/meter"
	"thinkwire/proxy/internal/reply"
)

// readWhole leaves a reply in the socket until limits.memory has room for it.
func (c *Call) readWhole() ([]byte, error) {
	size := c.reply.Header().ContentLength()
	if size > c.options.ReplyBody {
		return nil, api.ErrTooLarge
	}
	if size >= 0 {
		c.reply.Linger() // it has been generated, and is billed even if the client leaves now
	}
	if err := c.hold.Keep(max(size, 0), nil); err != nil {
		return nil, err
	}
	content, err := bytebuf.ReadAll(c.source, size, c.options.ReplyBody, func(total int) error { return c.hold.Keep(total, nil) })
	if errors.Is(err, bytebuf.ErrPastLimit) {
		err = api.ErrTooLarge
	}
	return content, err
}

// readGenerated is readWhole for a reply that has cost tokens. If that fails, Close still finds its usage.
func (c *Call) readGenerated() ([]byte, error) {
	m, source := meter.New(), c.source
	if c.reply.Header().ContentLength() < 0 {
		c.source = io.TeeReader(source, m) // one of a stated size is refused before any of it is read
	}
	content, err := c.readWhole()
	if c.source = source; err != nil {
		c.unkept = m
	}
	return content, err
}

// meterUnkept reads the rest of such a reply.
func (c *Call) meterUnkept() reply.Result {
	const most = 1 << 30
	_, _ = io.CopyN(c.unkept, c.source, most) // what does not come is not counted
	c.closeReply()
	return c.unkept.Result()
}

// keepTokens makes room for the tokens of a whole reply. The stages get all of a choice's
// at once, which for one long choice take more than the reply's copies do.
func (c *Call) keepTokens(content []byte) error {
	const tokenSize, negligible = 128, 16 << 10
	if len(content) < negligible {
		return nil
	}
	tokens := min(int(gjson.GetBytes(content, "usage.completion_tokens").Int()), len(content))
	choices := max(int(gjson.GetBytes(content, "choices.#").Int()), 1)
	needed := len(content) + max(tokens, 0)/choices*(tokenSize/memory.Copies)
	return c.hold.Keep(needed, nil)
}

// follow has limits.memory count what the stream keeps. While there is no room for that, the rest stays in the socket.
func (s *streamer) follow() error {
	kept := s.run.Size() + s.events.Len()
	if kept == s.kept {
		return nil
	}
	if s.kept = kept; s.hold.Suits(kept) {
		return nil
	}
	return s.hold.Follow(kept, s.heartbeat())
}
