package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/sjson"
)

// In both test tokenizers a byte's id is its value, and these tokens follow.
const (
	idAB int32 = 256 + iota
	idSpaceAB
	idAA
	idTwoSpaces
	idCloser
	idStart
	idSpaceMark
)

func byteLevel(t *testing.T) string {
	t.Helper()
	vocab := map[string]int32{"ab": idAB, "Ġab": idSpaceAB, "aa": idAA, "ĠĠ": idTwoSpaces}
	for b := range 256 {
		vocab[string(byteLetter(byte(b)))] = int32(b)
	}
	return withVocab(t, vocab, `{
		"added_tokens": [{"id": 260, "content": "</think>"}, {"id": 261, "content": "<s>", "special": true}],
		"normalizer": {"type": "NFC"},
		"pre_tokenizer": {"type": "Sequence", "pretokenizers": [
			{"type": "Split", "pattern": {"Regex": " ?\\p{L}+|\\p{N}|\\s+(?!\\S)|\\s+"}, "behavior": "Isolated"},
			{"type": "ByteLevel", "use_regex": false}]},
		"post_processor": {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}]},
		"model": {"type": "BPE", "dropout": null, "end_of_word_suffix": "", "merges": ["a b", "Ġ ab", "a a", "Ġ Ġ"]}}`)
}

func sentencePiece(t *testing.T) string {
	t.Helper()
	vocab := map[string]int32{"a": 'a', "b": 'b', "ab": idAB, "▁ab": idSpaceAB, "▁": idSpaceMark}
	for b := range 256 {
		if b != 'a' && b != 'b' {
			vocab[fmt.Sprintf("<0x%02X>", b)] = int32(b)
		}
	}
	return withVocab(t, vocab, `{
		"normalizer": {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
		"pre_tokenizer": {"type": "Split", "pattern": {"String": " "}, "behavior": "MergedWithPrevious"},
		"decoder": {"type": "Sequence", "decoders": [{"type": "Replace", "pattern": {"String": "▁"}, "content": " "}]},
		"model": {"type": "BPE", "byte_fallback": true, "merges": [["a", "b"], ["▁", "ab"]]}}`)
}

func withVocab(t *testing.T, vocab map[string]int32, file string) string {
	t.Helper()
	raw, err := json.Marshal(vocab)
	if err != nil {
		t.Fatal(err)
	}
	return set(t, file, "model.vocab", string(raw))
}

// set returns file with the JSON value at path, or without that path if value is empty.
func set(t *testing.T, file, path, value string) string {
	t.Helper()
	edited, err := sjson.Delete(file, path)
	if value != "" {
		edited, err = sjson.SetRaw(file, path, value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return edited
}

func write(t *testing.T, file string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tokenizer.json")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func mustLoad(t *testing.T, path string) *Tokenizer {
	t.Helper()
	tokenizer, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return tokenizer
}

func TestEncode(t *testing.T) {
	bytes, pieces := byteLevel(t), sentencePiece(t)
	tests := []struct {
		name, file, text string
		want             []int32
	}{
		{"no text", bytes, "", nil},
		{"merges, and no start token", bytes, "ab ab", []int32{idAB, idSpaceAB}},
		{"the last space goes to the word", bytes, "   ab", []int32{idTwoSpaces, idSpaceAB}},
		{"added tokens", bytes, "<s>a</think>b", []int32{idStart, 'a', idCloser, 'b'}},
		{"bytes with stand-in letters", bytes, "\x00\x7f\u00a0\u00ad", []int32{0, 0x7F, 0xC2, 0xA0, 0xC2, 0xAD}},
		{"half a character", bytes, "a\xF0\x9F", []int32{'a', 0xF0, 0x9F}},
		{"NFC", bytes, "e\u0301", []int32{0xC3, 0xA9}},
		{
			"an empty Sequence of normalizers",
			set(t, bytes, "normalizer", `{"type": "Sequence", "normalizers": []}`),
			"e\u0301", []int32{'e', 0xCC, 0x81},
		},
		{
			"an emoji of Unicode 16 is a symbol", // As one, it takes the second space away from the first.
			set(t, bytes, "pre_tokenizer.pretokenizers.0.pattern.Regex", `" [\\p{P}\\p{S}]+"`),
			"  \U0001FAE9", []int32{' ', ' ', 0xF0, 0x9F, 0xAB, 0xA9},
		},
		{"no truncation", set(t, bytes, "truncation", `{"max_length": 1}`), "12", []int32{'1', '2'}},
		{"no token for a byte outside UTF-8", set(t, bytes, "model.vocab.À", ""), "ab", []int32{idAB}},
		{"SentencePiece", pieces, "ab ab é", []int32{idAB, idSpaceAB, idSpaceMark, 0xC3, 0xA9}},
		{
			"Metaspace",
			set(t, pieces, "pre_tokenizer", `{"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": false}`),
			"ab ab", []int32{idSpaceAB, idSpaceAB},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if got := mustLoad(t, write(t, test.file)).Encode(test.text); !slices.Equal(got, test.want) {
				t.Errorf("Encode(%q) = %v, want %v", test.text, got, test.want)
			}
		})
	}
}

func TestLoadFindsTheFile(t *testing.T) {
	for name, path := range map[string]string{
		"folder":          filepath.Dir(write(t, byteLevel(t))),
		"byte-order mark": write(t, "\uFEFF"+byteLevel(t)),
	} {
		if got := mustLoad(t, path).Encode("ab"); !slices.Equal(got, []int32{idAB}) {
			t.Errorf("%s: got %v, want [%d]", name, got, idAB)
		}
	}
	if _, err := Load(t.TempDir()); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "tokenizer.json") {
		t.Errorf("empty folder: got %v, want an error that names the missing file", err)
	}
}

func TestLoadRefuses(t *testing.T) {
	bytes, pieces := byteLevel(t), sentencePiece(t)
	const split = "pre_tokenizer.pretokenizers.0"
	// The key is the cause that the error must name.
	files := map[string]string{
		"not a tokenizer.json":      bytes[:len(bytes)/2],
		`model type ""`:             `{"tokenizer_class": "Qwen2Tokenizer"}`,
		`model type "Unigram"`:      `{"model": {"vocab": [["a", -1.5]], "type": "Unigram"}}`,
		`model type "WordPiece"`:    set(t, bytes, "model.type", `"WordPiece"`),
		"dropout":                   set(t, bytes, "model.dropout", "0.1"),
		"continuing_subword_prefix": set(t, bytes, "model.continuing_subword_prefix", `"##"`),
		"end_of_word_suffix":        set(t, bytes, "model.end_of_word_suffix", `"</w>"`),
		"id -1":                     set(t, bytes, "model.vocab.ab", "-1"),
		"id 2000000000":             set(t, bytes, "added_tokens.0.id", "2000000000"),
		"byte 0x0A":                 set(t, bytes, "model.vocab.Ċ", ""),
		`"</think>": single_word`:   set(t, bytes, "added_tokens.0.single_word", "true"),
		`"</think>": lstrip`:        set(t, bytes, "added_tokens.0.lstrip", "true"),
		`"<s>": rstrip`:             set(t, bytes, "added_tokens.1.rstrip", "true"),
		"normalizer NFKC":           set(t, bytes, "normalizer.type", `"NFKC"`),
		"normalizer Sequence[NFC]":  set(t, bytes, "normalizer", `{"type": "Sequence", "normalizers": [{"type": "NFC"}]}`),
		"pre-tokenizer null":        set(t, bytes, "pre_tokenizer", "null"),
		"Sequence[Split]":           set(t, bytes, "pre_tokenizer.pretokenizers.1", ""),
		"Contiguous":                set(t, bytes, split+".behavior", `"Contiguous"`),
		"Digits":                    set(t, bytes, split, `{"type": "Digits"}`),
		"(?<=a)b":                   set(t, bytes, split+".pattern.Regex", `"(?<=a)b"`),
		"normalizer Replace":        set(t, pieces, "normalizer.content", `"_"`),
		"expects spaces as ▁":       set(t, pieces, "normalizer", "null"),
		"pre-tokenizer Split":       set(t, pieces, "pre_tokenizer.pattern.String", `"-"`),
		"its split option":          set(t, pieces, "pre_tokenizer", `{"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"}`),
		"byte_fallback":             set(t, pieces, "model.byte_fallback", "false"),
		"byte 0xE2":                 set(t, pieces, "model.vocab.<0xE2>", ""),
	}
	for _, cause := range slices.Sorted(maps.Keys(files)) {
		path := write(t, files[cause])
		_, err := Load(path)
		if err == nil || !strings.HasPrefix(err.Error(), path) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with the path and %q", err, cause)
		}
	}
}

// A model that repeats one character makes a single word as long as the reply.
// Bytes allocated stand in for time, which a test cannot measure steadily.
func TestLongRuns(t *testing.T) {
	const short, long = 1 << 16, 1 << 20
	tokenizer := mustLoad(t, write(t, byteLevel(t)))
	for char, pair := range map[string]int32{"a": idAA, " ": idTwoSpaces} {
		costPerByte := func(size int) uint64 {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			ids := tokenizer.Encode(strings.Repeat(char, size))
			runtime.ReadMemStats(&after)
			if !slices.Equal(ids, slices.Repeat([]int32{pair}, size/2)) {
				t.Errorf("%d of %q: got %d ids, want %d pairs", size, char, len(ids), size/2)
			}
			return (after.TotalAlloc - before.TotalAlloc) / uint64(size)
		}
		if low, high := costPerByte(short), costPerByte(long); high > 2*low {
			t.Errorf("run of %q: each byte allocates %d bytes in a short one and %d in a long one", char, low, high)
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	tokenizer := mustLoad(t, write(t, byteLevel(t)))
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			repeats := 200 * i // on both sides of the size at which the encoder itself goes parallel
			got := tokenizer.Encode(strings.Repeat(" ab</think>", repeats))
			if !slices.Equal(got, slices.Repeat([]int32{idSpaceAB, idCloser}, repeats)) {
				t.Errorf("wrong ids for %d repeats", repeats)
			}
		})
	}
	group.Wait()
}
