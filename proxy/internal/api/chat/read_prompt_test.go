package chat

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"thinkwire/proxy/internal/reply"
	"thinkwire/sse"
)

// promptOf returns what the reader makes of an event that comes in pieces of that size, and the event.
func promptOf(t *testing.T, event string, size int, abridge func([]byte) []byte) (reply.Delta, sse.Value) {
	t.Helper()
	framer := sse.Framer{Abridge: abridge}
	var e sse.Event
	for piece := range slices.Chunk([]byte("data: "+event+"\n\n"), size) {
		e, _, _ = framer.Cut(piece)
	}
	root, err := new(sse.Doc).Load(e.Data, 8)
	if err != nil {
		t.Fatalf("%v: %.200s", err, e.Data)
	}
	var d reply.Delta
	new(reader).readPrompt(root, &choiceParts{choice: root.Get("choice")}, &d)
	return d, root
}

func FuzzAbridgedPromptReadsTheSame(f *testing.F) {
	for _, ids := range []uint16{0, 1, 8, 9, 10, 30, 5000} {
		f.Add(ids, uint16(0), false)
		f.Add(ids, uint16(100), true)
	}
	f.Fuzz(func(t *testing.T, ids, size uint16, spaced bool) {
		list := make([]string, ids)
		for i := range list {
			list[i] = fmt.Sprint(i * i % 200_003)
		}
		event := `{"choices":[{"delta":{}}],"prompt_token_ids":[` + strings.Join(list, ",") + `],"after":[1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22]}`
		if spaced {
			event = strings.NewReplacer(",", ", ", ":", " : ").Replace(event)
		}
		want, whole := promptOf(t, event, len(event), nil)
		got, root := promptOf(t, event, min(int(size)+1, len(event)), abridgePrompt)
		if got.Prompt != int(ids) || !slices.Equal(got.PromptTail, want.PromptTail) || !slices.Equal(root.Get("after").Raw(), whole.Get("after").Raw()) {
			t.Errorf("%d ids that end with %v became %d that end with %v: %s", ids, want.PromptTail, got.Prompt, got.PromptTail, root.Raw())
		}
		if len(root.Raw()) > 300 {
			t.Errorf("%d bytes are left of the event", len(root.Raw()))
		}
	})
}

func TestOtherListsAreNotAbridged(t *testing.T) {
	ids := "[" + strings.Repeat("12345,", 100) + "1]"
	for _, event := range []string{`{"choice":{"prompt_token_ids":` + ids + `}}`, `{"prompt_token_ids":null,"token_ids":` + ids + `}`} {
		if _, root := promptOf(t, event, 64, abridgePrompt); string(root.Raw()) != event {
			t.Errorf("%s became %s", event, root.Raw())
		}
	}
}
