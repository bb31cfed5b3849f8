package backend

import "slices"

// A Blank is a member that a server's whole replies have even when it says nothing, and its streams lack.
type Blank struct {
	In Holder
	Member
}

// A Holder is an object of a chat reply.
type Holder uint8

// The holders.
const (
	InReply Holder = iota
	InChoice
	InMessage
)

func nulls(in Holder, keys ...string) (blanks []Blank) {
	for _, key := range keys {
		blanks = append(blanks, Blank{in, Member{key, "null"}})
	}
	return blanks
}

// vllmBlanks are those that 0.10.2 and 0.35.0 have in common, and more. Ids are taken out of a whole reply too.
func vllmBlanks(more ...Blank) []Blank {
	return slices.Concat(
		nulls(InReply, "service_tier", "system_fingerprint", "prompt_logprobs", "kv_transfer_params"),
		nulls(InChoice, "stop_reason"), nulls(InMessage, "audio", "function_call"), more,
	)
}
