package relay

import (
	"errors"

	"thinkwire/internal/bytebuf"
	"thinkwire/proxy/internal/api"
)

// readWhole leaves a reply in the socket until limits.memory has room for it.
func (c *Call) readWhole() ([]byte, error) {
	size := c.reply.Header().ContentLength()
	if size > c.options.ReplyBody {
		return nil, api.ErrTooLarge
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

// follow has limits.memory count what the stream keeps. While there is no room for that, the rest stays in the socket.
func (s *streamer) follow() error {
	kept := s.run.Held() + s.run.Kept + s.events.Len()
	if kept == s.kept {
		return nil
	}
	if s.kept = kept; s.hold.Suits(kept) {
		return nil
	}
	return s.hold.Follow(kept, s.heartbeat())
}
