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
// several times the limit before the input could be refused. Past what is claimed, it
// tells progress how much it has after each block; an error from that ends it.
func ReadAll(src io.Reader, claimed, limit int, progress func(total int) error) ([]byte, error) {
	return (*Lease)(nil).ReadAll(src, claimed, limit, progress)
}

// ReadAll is [ReadAll] into a buffer of the lease, if the size is known.
func (l *Lease) ReadAll(src io.Reader, claimed, limit int, progress func(total int) error) ([]byte, error) {
	const maxBlock = 4 << 20
	if claimed > limit {
		return nil, ErrPastLimit
	}
	size := 4 << 10
	if claimed >= 0 {
		size = claimed + 1 // one more, to meet the end
	} else {
		l = nil // which would keep the blocks beside their copy
	}
	var blocks [][]byte
	for total := 0; ; size = min(2*size, maxBlock) {
		block, err := fill(l.Take(min(size, limit+1-total)), src)
		ended := err == io.EOF //nolint:errorlint // a wrapped EOF is a body that was cut short
		switch total += len(block); {
		case total > limit:
			return nil, ErrPastLimit
		case err != nil && !ended:
			return nil, err
		case total > claimed:
			if err := progress(total); err != nil {
				return nil, err
			}
		}
		if ended && blocks == nil {
			return block, nil
		}
		if blocks = append(blocks, block); ended {
			return bytes.Join(blocks, nil), nil
		}
	}
}

func fill(block []byte, src io.Reader) ([]byte, error) {
	for len(block) < cap(block) {
		n, err := src.Read(block[len(block):cap(block)])
		if block = block[:len(block)+n]; err != nil {
			return block, err
		}
	}
	return block, nil
}
