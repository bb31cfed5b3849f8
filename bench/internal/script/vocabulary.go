package script

import (
	"fmt"
	"slices"

	"thinkwire/sse"
)

// The markers of the mock's model and of its chat template.
const (
	Opener    = "<think>"
	Closer    = "</think>"
	TurnStart = "<|im_start|>"
	TurnEnd   = "<|im_end|>"
	CallStart = "<tool_call>"
	CallEnd   = "</tool_call>"
)

// Tool is the one tool that the mock's model calls.
const Tool = "write_file"

// FillerID stands for four bytes of a prompt that were not worth tokenizing.
const FillerID = 100000

// A Token is one entry of the vocabulary.
type Token struct {
	ID   int
	Text string
}

// Ids below 256 stand for single bytes, so that any text has an encoding.
// The markers have the ids that Qwen3 gives them.
const (
	lineBreakID    = '\n'
	fullStopID     = '.'
	blankLineID    = 271
	firstStarterID = 900
	firstWordID    = 1000
	firstEscapedID = 1100
	turnStartID    = 151644
	turnEndID      = 151645
	openerID       = 151667
	closerID       = 151668
)

// starters begin the reasoning and the answer, so neither begins with space.
var starters = [...]string{"The", "First", "Suppose", "Okay", "Given", "Here", "Let", "Well"}

// words is what replies are made of. No entry is another one plus the start
// of a third, so a reply encodes back to the tokens it was made from. The
// last lines are there to trip up a proxy: escapes, multi-byte characters and
// false starts of a marker.
var words = [...]string{
	" the", " of", " and", " that", " is", " we", " so", " it", " if", " but", " not", " with",
	" sum", " value", " number", " case", " step", " result", " question", " answer", " proof",
	" check", " again", " must", " because", " each", " both", " first", " second", " last",
	" gives", " holds", " means", " follows", " divide", " add", " count", " compare", " assume",
	" small", " large", " equal", " even", " prime", " total", " maybe", " clearly", " wait",
	" 12", " 42", " 365", " +", " =", ",", ";",
	` "quoted"`, ` \frac`, "\tindented", ":\n", " café", " 答案", " ≤", " 🙂", " <", " </b>",
}

// escapedWords are the words as they are written in a JSON string.
var escapedWords = func() (tokens [len(words)]Token) {
	for i, word := range words {
		tokens[i] = Token{firstWordID + i, word}
		if quoted := sse.AppendString(nil, word); len(quoted) > len(word)+2 {
			tokens[i] = Token{firstEscapedID + i, string(quoted[1 : len(quoted)-1])}
		}
	}
	return tokens
}()

// callHead and callTail are the markup of a call in the Hermes format.
var (
	callHead = [...]Token{
		{151657, CallStart}, {lineBreakID, "\n"}, {4913, `{"`}, {606, "name"}, {788, `":`}, {330, ` "`},
		{4934, "write"}, {2458, "_file"}, {497, `",`}, {330, ` "`}, {16370, "arguments"}, {788, `":`}, {' ', " "},
		{4913, `{"`}, {1796, "content"}, {788, `":`}, {330, ` "`},
	}
	callTail = [...]Token{{9207, `"}`}, {532, "}\n"}, {151658, CallEnd}}
)

// Positions in callHead.
const (
	nameEndAt   = 8
	argumentsAt = 13
)

// vocabulary lists every token that is more than a byte's stand-in.
func vocabulary() []Token {
	tokens := []Token{
		{blankLineID, "\n\n"},
		{turnStartID, TurnStart},
		{turnEndID, TurnEnd},
		{openerID, Opener},
		{closerID, Closer},
	}
	for i, text := range starters {
		tokens = append(tokens, Token{firstStarterID + i, text})
	}
	for i, text := range words {
		tokens = append(tokens, Token{firstWordID + i, text})
	}
	return slices.Concat(tokens, escapedWords[:], callHead[:], callTail[:])
}

// A Tokenizer converts between text and ids without loss. It is safe for
// concurrent use.
type Tokenizer struct {
	trie  []trieNode // the root comes first
	texts map[int]string
}

type trieNode struct {
	next [256]uint16 // 0 where no token continues with that byte
	id   int         // 0 where no token ends
}

// NewTokenizer returns the tokenizer of the mock's model.
func NewTokenizer() *Tokenizer {
	t := &Tokenizer{trie: make([]trieNode, 1), texts: map[int]string{FillerID: "    "}}
	for b := range 256 {
		t.texts[b] = string([]byte{byte(b)})
	}
	for _, token := range vocabulary() {
		t.texts[token.ID] = token.Text
		var node uint16
		for _, b := range []byte(token.Text) {
			if t.trie[node].next[b] == 0 {
				t.trie[node].next[b] = uint16(len(t.trie))
				t.trie = append(t.trie, trieNode{})
			}
			node = t.trie[node].next[b]
		}
		t.trie[node].id = token.ID
	}
	return t
}

// Encode returns the ids of text, taking the longest token at each place.
func (t *Tokenizer) Encode(text string) []int {
	ids := make([]int, 0, len(text)/4)
	for text != "" {
		id, size := int(text[0]), 1
		var node uint16
		for i := range len(text) {
			if node = t.trie[node].next[text[i]]; node == 0 {
				break
			}
			if t.trie[node].id != 0 {
				id, size = t.trie[node].id, i+1
			}
		}
		ids = append(ids, id)
		text = text[size:]
	}
	return ids
}

// Decode returns the text of ids, special tokens included.
func (t *Tokenizer) Decode(ids []int) (string, error) {
	var text []byte
	for _, id := range ids {
		piece, ok := t.texts[id]
		if !ok {
			return "", fmt.Errorf("token id %d is out of vocabulary", id)
		}
		text = append(text, piece...)
	}
	return string(text), nil
}

// Prose returns at least size bytes of text, and less than a word more, with
// about as many bytes to a token as English has under a real tokenizer.
func Prose(size int) string {
	text := make([]byte, 0, size)
	for i := uint64(0); len(text) < size; i++ {
		text = append(text, words[scramble(i)%uint64(len(words))]...)
	}
	return string(text)
}
