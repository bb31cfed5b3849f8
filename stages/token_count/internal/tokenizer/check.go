package tokenizer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"
)

const (
	// spaceMark stands for a space in a SentencePiece vocabulary.
	spaceMark = "▁"
	// maxID is far above any real id. The encoder allocates a table up to the largest.
	maxID = 1 << 22
)

// A file is the part of a tokenizer.json that decides which ids a text gets.
type file struct {
	AddedTokens  []addedToken `json:"added_tokens"`
	Normalizer   step         `json:"normalizer"`
	PreTokenizer step         `json:"pre_tokenizer"`
	Model        model        `json:"model"`
	Decoder      step         `json:"decoder"`
}

type addedToken struct {
	ID         int    `json:"id"`
	Content    string `json:"content"`
	SingleWord bool   `json:"single_word"`
	LStrip     bool   `json:"lstrip"`
	RStrip     bool   `json:"rstrip"`
}

type model struct {
	Type         string         `json:"type"`
	Dropout      float64        `json:"dropout"`
	Prefix       string         `json:"continuing_subword_prefix"`
	Suffix       string         `json:"end_of_word_suffix"`
	ByteFallback bool           `json:"byte_fallback"`
	Vocab        map[string]int `json:"vocab"`
}

// check returns why the encoder would load data and then give wrong ids.
// What the encoder refuses by itself, such as a pattern with no RE2 form, is left to it.
func check(data []byte) error {
	var f file
	err := json.Unmarshal(data, &f)
	// Other models have vocabularies of other shapes, so the type explains more than err does.
	if f.Model.Type != "BPE" && (err == nil || f.Model.Type != "") {
		return fmt.Errorf("model type %q is not supported, only BPE", f.Model.Type)
	}
	if err != nil {
		return fmt.Errorf("not a tokenizer.json: %w", err)
	}
	checkFamily := f.checkByteLevel
	if f.isSentencePiece() {
		checkFamily = f.checkSentencePiece
	}
	return cmp.Or(f.Model.check(), f.checkAddedTokens(), f.checkNormalizer(), checkFamily())
}

// isSentencePiece tells the two families of BPE apart as the encoder does.
func (f *file) isSentencePiece() bool {
	restoresSpaces := func(s step) bool { return s.Type == "Replace" && s.Pattern.String == spaceMark }
	return f.PreTokenizer.Type == "Metaspace" || slices.ContainsFunc(f.Decoder.Decoders, restoresSpaces)
}

func (m *model) check() error {
	switch {
	case m.Dropout != 0:
		return errors.New("model option dropout is not supported")
	case m.Prefix != "":
		return errors.New("model option continuing_subword_prefix is not supported")
	case m.Suffix != "":
		return errors.New("model option end_of_word_suffix is not supported")
	}
	for token, id := range m.Vocab {
		if err := checkID(token, id); err != nil {
			return err
		}
	}
	return nil
}

func (f *file) checkAddedTokens() error {
	for _, token := range f.AddedTokens {
		switch {
		case token.SingleWord:
			return fmt.Errorf("added token %q: single_word is not supported", token.Content)
		case token.LStrip:
			return fmt.Errorf("added token %q: lstrip is not supported", token.Content)
		case token.RStrip:
			return fmt.Errorf("added token %q: rstrip is not supported", token.Content)
		}
		if err := checkID(token.Content, token.ID); err != nil {
			return err
		}
	}
	return nil
}

func checkID(token string, id int) error {
	if id < 0 || id > maxID {
		return fmt.Errorf("token %q has id %d, outside 0 to %d", token, id, maxID)
	}
	return nil
}

func (f *file) checkNormalizer() error {
	if n := f.Normalizer; len(n.leaves()) > 0 && n.Type != "NFC" && !n.marksSpaces() {
		return fmt.Errorf("normalizer %s is not supported, only NFC or a Replace of spaces by %s", n, spaceMark)
	}
	return nil
}

func (f *file) checkByteLevel() error {
	steps := f.PreTokenizer.leaves()
	// The encoder maps bytes to letters whether the file asks for that or not.
	if len(steps) == 0 || steps[len(steps)-1].Type != "ByteLevel" {
		return fmt.Errorf("pre-tokenizer %s is not supported: it must end with ByteLevel", f.PreTokenizer)
	}
	// The encoder joins such pieces in quadratic time.
	if slices.ContainsFunc(steps, func(s step) bool { return s.Behavior == "Contiguous" }) {
		return errors.New("pre-tokenizer behavior Contiguous is not supported")
	}
	return checkEveryByte(func(b byte) bool { return f.Model.has(string(byteLetter(b))) })
}

func (f *file) checkSentencePiece() error {
	pre := f.PreTokenizer
	switch {
	case pre.Type == "Metaspace":
		if pre.Split == nil {
			return errors.New("pre-tokenizer Metaspace is not supported without its split option")
		}
	case !f.Normalizer.marksSpaces():
		return fmt.Errorf("the decoder expects spaces as %s, but no normalizer or pre-tokenizer writes them so", spaceMark)
	case len(pre.leaves()) > 0 && !pre.splitsAtSpaces(): // Gemma's split finds no space left, so it may be skipped.
		return fmt.Errorf("pre-tokenizer %s is not supported with a SentencePiece vocabulary", pre)
	}
	if !f.Model.ByteFallback {
		return errors.New("a SentencePiece vocabulary is not supported without byte_fallback")
	}
	return checkEveryByte(func(b byte) bool {
		return f.Model.has(fmt.Sprintf("<0x%02X>", b)) || b < utf8.RuneSelf && f.Model.has(string(rune(b)))
	})
}

func (m *model) has(token string) bool {
	_, ok := m.Vocab[token]
	return ok
}

// checkEveryByte requires a token for each byte that UTF-8 uses, because the
// encoder drops what it cannot spell and never gives the unknown token.
func checkEveryByte(spelled func(byte) bool) error {
	for b := range byte(0xF5) {
		if b != 0xC0 && b != 0xC1 && !spelled(b) {
			return fmt.Errorf("the vocabulary has no token for byte 0x%02X", b)
		}
	}
	return nil
}

// byteLetter returns the letter for b in a byte-level vocabulary: a visible
// Latin-1 character stands for itself, and the others follow from U+0100.
func byteLetter(b byte) rune {
	switch r := rune(b); {
	case r <= ' ':
		return 0x100 + r
	case 0x7F <= r && r <= 0xA0:
		return 0x121 + r - 0x7F
	case r == 0xAD:
		return 0x143
	default:
		return r
	}
}
