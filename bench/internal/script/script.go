// Package script defines what the mock backend says. The mock plays a script
// and the load generator works out the same one, which is how every reply can
// be checked to the byte without either telling the other its settings.
package script

import (
	"hash/crc32"
	"slices"
	"strings"
)

// Start says how the prompt left the reasoning block.
type Start uint8

const (
	// Unopened leaves it to the reply to write the opener.
	Unopened Start = iota
	// Opened means that the prompt ends with the opener.
	Opened
	// Closed means that thinking is off: the reply is all answer.
	Closed
)

// A Shape is the part of a script that the mock decides.
type Shape struct {
	Start     Start
	Reasoning int // tokens between the markers, padding included
	Answer    int // tokens of the answer, without padding
	PerChunk  int // tokens to an event, at least 1
}

// A Script is one choice of one reply:
//
//	<think> \n reasoning \n </think> \n\n answer <|im_end|>
//
// If the request offers [Tool], the answer is the argument of a call of it:
//
//	<tool_call> \n {"name": "write_file", "arguments": {"content": "answer"}} \n </tool_call>
//
// Any token can be had without those before it, so a stream holds no text.
type Script struct {
	shape Shape
	seed  uint64

	// Positions of the tokens that begin each part.
	reasoning, closer, callHead, answer, callTail, end int

	length int // end+1, unless the request's limit is lower
}

// New returns the script of one choice of the reply to req.
func New(shape Shape, req *Request, choice int) Script {
	s := Script{shape: shape, seed: scramble(uint64(crc32.ChecksumIEEE([]byte(req.Last))) + uint64(choice)<<32)}
	if shape.Start == Unopened {
		s.reasoning = 1
	}
	if shape.Start != Closed {
		s.closer = s.reasoning + shape.Reasoning
		s.callHead = s.closer + 2
	}
	var head, tail int
	if slices.Contains(req.ToolNames, Tool) {
		head, tail = len(callHead), len(callTail)
	}
	s.answer = s.callHead + head
	s.callTail = s.answer + shape.Answer
	s.end = s.callTail + tail
	s.length = s.end + 1
	if limit := req.Limit(); limit > 0 {
		s.length = min(s.length, limit)
	}
	return s
}

// Len returns the number of tokens generated.
func (s Script) Len() int { return s.length }

// Chunks returns the number of events that carry the tokens.
func (s Script) Chunks() int { return (s.length + s.shape.PerChunk - 1) / s.shape.PerChunk }

// Finish returns the finish reason.
func (s Script) Finish() string {
	if s.length <= s.end {
		return "length"
	}
	return "stop"
}

// Token returns the token at position i.
func (s Script) Token(i int) Token {
	switch {
	case i < s.reasoning:
		return Token{openerID, Opener}
	case i < s.closer:
		return s.reasoningToken(i)
	case i == s.callHead-2:
		return Token{closerID, Closer}
	case i == s.callHead-1:
		return Token{blankLineID, "\n\n"}
	case i == s.end:
		return Token{turnEndID, TurnEnd}
	case i < s.answer:
		return callHead[i-s.callHead]
	case i >= s.callTail:
		return callTail[i-s.callTail]
	case i == s.answer:
		return s.starter(i)
	case i == s.callTail-1:
		return Token{fullStopID, "."}
	case s.Calls():
		return escapedWords[s.pick(i, len(words))]
	}
	return s.word(i)
}

func (s Script) reasoningToken(i int) Token {
	// A template that opens the block also supplies the padding after it.
	first := s.reasoning
	if s.shape.Start == Unopened {
		first++
	}
	switch {
	case i == first:
		return s.starter(i)
	case i < first, i == s.closer-1:
		return Token{lineBreakID, "\n"}
	}
	return s.word(i)
}

func (s Script) starter(i int) Token {
	n := s.pick(i, len(starters))
	return Token{firstStarterID + n, starters[n]}
}

func (s Script) word(i int) Token {
	n := s.pick(i, len(words))
	return Token{firstWordID + n, words[n]}
}

func (s Script) pick(i, among int) int { return int(scramble(s.seed+uint64(i)) % uint64(among)) }

// Text returns the text of the tokens from position from up to position to.
// As in vLLM, the end-of-sequence token has none.
func (s Script) Text(from, to int) string {
	var text strings.Builder
	for i := from; i < min(to, s.length, s.end); i++ {
		text.WriteString(s.Token(i).Text)
	}
	return text.String()
}

// Raw returns the whole text, markers included.
func (s Script) Raw() string { return s.Text(0, s.length) }

// Reasoning returns the text between the markers, padding included.
func (s Script) Reasoning() string { return s.Text(s.reasoning, s.closer) }

// Answer returns the text after the closer and its padding, a call's markup included.
func (s Script) Answer() string { return s.Text(s.callHead, s.end) }

// Calls reports whether the answer is a call, which the token limit may cut.
func (s Script) Calls() bool { return s.callHead < s.answer }

// Parsed returns what a tool parser makes of the tokens from position from up
// to position to: the text before the call, whether the tool's name is complete
// among them, and their part of the arguments.
func (s Script) Parsed(from, to int) (text string, named bool, arguments string) {
	name := s.callHead + nameEndAt
	return s.Text(from, min(to, s.callHead)), from <= name && name < to,
		s.Text(max(from, s.callHead+argumentsAt), min(to, s.callTail+1))
}

// ReasoningTokens returns the number of tokens generated between the markers.
func (s Script) ReasoningTokens() int { return min(s.closer, s.length) - s.reasoning }

// EndsInReasoning reports whether the token limit came before the closer.
func (s Script) EndsInReasoning() bool { return s.length <= s.closer }

// scramble is the output function of SplitMix64: neighbouring inputs give
// unrelated outputs.
func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
