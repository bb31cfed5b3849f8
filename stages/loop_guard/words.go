package loopguard

import "strings"

// A word is a run of bytes of one class. Words stand in for tokens, which not
// every backend shows, and which do not tell a number from the rest.
type word struct {
	class  class
	length uint8
	uneven bool // its bytes are not all the same
	first  byte
	value  uint32 // of a number, the bytes of a wide character, or else a hash
}

type class uint8

const (
	letters class = iota
	digits
	spaces
	symbols
	wide // one character of three bytes or more
)

// longest cuts a run that goes on, so that it makes words too.
var longest = [...]uint8{letters: 16, digits: 9, spaces: 32, symbols: 16, wide: 4}

func classOf(b byte) class {
	switch {
	case b|0x20 >= 'a' && b|0x20 <= 'z', b >= 0x80 && b < 0xe0:
		return letters
	case b >= '0' && b <= '9':
		return digits
	case b <= ' ':
		return spaces
	case b >= 0xe0:
		return wide
	}
	return symbols
}

// takes reports whether b belongs to w.
func (w *word) takes(b byte) bool {
	switch {
	case w.length == 0:
		return true
	case w.length == longest[w.class]:
		return false
	case w.class == wide:
		return b&0xc0 == 0x80
	}
	return classOf(b) == w.class
}

func (w *word) add(b byte) {
	if w.length == 0 {
		w.class, w.first = classOf(b), b
	}
	w.length++
	w.uneven = w.uneven || b != w.first
	switch w.class {
	case digits:
		w.value = w.value*10 + uint32(b-'0')
	case wide:
		w.value = w.value<<8 | uint32(b)
	default:
		w.value = (w.value + uint32(b) + 1) * 0x9e3779b1
	}
}

// tokens estimates how many the word takes. A lone space is part of the next token, unless
// that is a digit.
func (w *word) tokens(next byte) int {
	switch n := int(w.length); {
	case w.class == digits:
		return n
	case w.class == letters && w.first >= 0x80:
		return 1 + n/6
	case w.class == letters && w.length == longest[letters]: // no word of a language
		return n / 2
	case w.class == letters:
		return 1 + n/10
	case w.class == symbols && w.uneven:
		return (n + 1) / 2
	case w.first == ' ' && n == 1 && classOf(next) != digits:
		return 0
	}
	return 1
}

// isPictograph reports whether the word is an emoji, or among the boxes, shapes and dingbats from U+2500 on.
func (w *word) isPictograph() bool {
	return w.class == wide && (w.length == 4 || w.first == 0xe2 && w.value >= 0xe29480)
}

// isProse reports whether the word goes on with a sentence, and is not of a formula, a
// table or code. spaced is set if a lone space parts it from the word before.
func (w *word) isProse(before class, spaced bool, next byte) bool {
	if w.class == wide {
		return w.first != 0xe2 && !w.isPictograph() // 0xe2 begins punctuation, arrows and operators
	}
	return w.class == letters && before == letters && spaced && strings.IndexByte(" \n,.?:'", next) >= 0
}
