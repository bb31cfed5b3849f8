package bytebuf

import (
	"bytes"
	"errors"
	"io"
)

// ErrPastLimit is returned by [ReadAll].
var ErrPastLimit = errors.New("past the limit")

// ReadAll reads all of src, which claims to have that many bytes unless claimed is
// negative. It keeps blocks until the end, where one growing buffer would take
// several times the limit before the input could be refused.
func ReadAll(src io.Reader, claimed, limit int) ([]byte, error) {
	const maxBlock = 4 << 20
	if claimed > limit {
		return nil, ErrPastLimit
	}
	size := 4 << 10
	if claimed >= 0 {
		size = claimed + 1 // one more, to meet the end
	}
	var blocks [][]byte
	for total := 0; ; size *= 2 {
		size = min(size, maxBlock)
		block := make([]byte, 0, min(size, limit+1-total))
		for len(block) < cap(block) {
			n, err := src.Read(block[len(block):cap(block)])
			block, total = block[:len(block)+n], total+n
			switch ended := err == io.EOF; { // a wrapped EOF is a body that was cut short
			case total > limit:
				return nil, ErrPastLimit
			case ended && blocks == nil:
				return block, nil
			case ended:
				return bytes.Join(append(blocks, block), nil), nil
			case err != nil:
				return nil, err
			}
		}
		blocks = append(blocks, block)
	}
}
