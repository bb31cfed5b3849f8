package tokenizer

import (
	"cmp"
	"fmt"
	"slices"
)

// A step is a normalizer, a pre-tokenizer or a decoder. The zero step is none.
type step struct {
	Type    string `json:"type"`
	Pattern struct {
		String string `json:"String"`
	} `json:"pattern"`
	Content  string `json:"content"`
	Behavior string `json:"behavior"`
	Invert   bool   `json:"invert"`
	Split    *bool  `json:"split"`

	// A Sequence has one of these.
	Normalizers   []step `json:"normalizers"`
	PreTokenizers []step `json:"pretokenizers"`
	Decoders      []step `json:"decoders"`
}

// leaves returns the steps that act on the text, in order.
func (s step) leaves() []step {
	switch s.Type {
	case "":
		return nil
	case "Sequence":
		var leaves []step
		for _, child := range slices.Concat(s.Normalizers, s.PreTokenizers, s.Decoders) {
			leaves = append(leaves, child.leaves()...)
		}
		return leaves
	default:
		return []step{s}
	}
}

func (s step) marksSpaces() bool {
	return s.Type == "Replace" && s.Pattern.String == " " && s.Content == spaceMark
}

func (s step) splitsAtSpaces() bool {
	return s.Type == "Split" && s.Pattern.String == " " && !s.Invert
}

// String names the step for an error message.
func (s step) String() string {
	if s.Type == "Sequence" {
		return fmt.Sprint("Sequence", s.leaves())
	}
	return cmp.Or(s.Type, "null")
}
