package history

import (
	"crypto/sha256"
	"encoding/base32"
	"regexp"
	"strconv"
	"strings"

	"thinkwire/internal/bytebuf"
	"thinkwire/sse"
	"thinkwire/stages"
	"thinkwire/stages/toolformat"
)

// A mender repairs the calls of a conversation, in order. A call comes out the
// same on every turn, which keeps the prompt's prefix.
type mender struct {
	trace    *stages.Trace
	keepsIDs bool // a provider may know its calls by them
	position int  // of the next call in the conversation
}

func (m *mender) mend(calls []stages.TurnCall) {
	for i, call := range calls {
		calls[i].ID, calls[i].Arguments = m.id(call), asObject(call.Arguments)
		if m.position++; calls[i] != call {
			m.trace.Did("mended")
		}
	}
}

var nineAlphanumerics = regexp.MustCompile(`^[a-zA-Z0-9]{9}$`)

// id returns a call's id in the form that the model was trained on.
func (m *mender) id(call stages.TurnCall) string {
	switch f := toolformat.Lookup(m.trace.CallFormat); {
	case f == nil, m.keepsIDs:
	case f.IDs == toolformat.PositionalID:
		return "functions." + call.Name + ":" + strconv.Itoa(m.position)
	case f.IDs == toolformat.NineAlphanumerics && !nineAlphanumerics.MatchString(call.ID):
		sum := sha256.Sum256([]byte(strconv.Itoa(m.position) + ":" + call.ID)) // ids alone repeat
		return base32.StdEncoding.EncodeToString(sum[:])[:9]
	}
	return call.ID
}

const maxNesting = 10_000 // as in encoding/json

// asObject returns arguments as a JSON object. Any other text is kept, as a whole reply
// of the Messages API keeps it.
func asObject(arguments string) string {
	switch text := strings.Trim(arguments, " \t\r\n"); {
	case text == "":
		return "{}"
	case text[0] == '{' && sse.Check(bytebuf.Bytes(text), maxNesting) == nil:
		return arguments
	}
	return string(sse.AppendString([]byte(`{"INVALID_JSON":`), arguments)) + "}"
}
