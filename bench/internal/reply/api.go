package reply

import "fmt"

// An API is a way to ask for a reply. The empty one is Chat.
type API string

// The APIs.
const (
	Chat      API = "chat"
	Responses API = "responses"
	Messages  API = "messages"
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (a *API) UnmarshalText(name []byte) error {
	switch api := API(name); api {
	case Chat, Responses, Messages:
		*a = api
		return nil
	}
	return fmt.Errorf("unknown API %q; the APIs are chat, responses and messages", name)
}
