// Package bill adds usage logs up, and prices them.
package bill

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"thinkwire/sse"
)

// A Bill holds the sums of the logs that it has read.
type Bill struct {
	// Repeats counts the lines that were left out because they had been read before.
	Repeats int

	by         []string
	groupings  []grouping
	from, till time.Time // zero for all time

	accounts map[string]*account
	seen     seen

	// These are reused, so that a line makes no garbage.
	doc     sse.Doc
	request request
	key     []byte
}

// An account sums the requests of one group for one model, as that decides the price.
type account struct {
	names []string // one for each grouping
	model string
	usage
}

type usage struct {
	requests, estimatedRequests, uncountedRequests int64
	tokens, estimatedTokens                        tokens
}

func (u *usage) add(v usage) {
	u.requests += v.requests
	u.estimatedRequests += v.estimatedRequests
	u.uncountedRequests += v.uncountedRequests
	u.tokens.add(v.tokens)
	u.estimatedTokens.add(v.estimatedTokens)
}

// New returns an empty bill with a column for each name in by. month is like
// 2026-12, in UTC, or empty for all time.
func New(by []string, month string) (*Bill, error) {
	b := &Bill{accounts: map[string]*account{}, seen: newSeen()}
	if len(by) == 0 {
		return nil, errors.New("a bill needs something to group by, such as team")
	}
	for _, name := range by {
		name = strings.ToLower(strings.TrimSpace(name))
		group, err := parseGrouping(name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(b.by, name) {
			b.by, b.groupings = append(b.by, name), append(b.groupings, group)
		}
	}
	if month != "" {
		from, err := time.Parse("2006-01", month)
		if err != nil {
			return nil, fmt.Errorf("%q is not a month, such as 2026-12", month)
		}
		b.from, b.till = from, from.AddDate(0, 1, 0)
	}
	return b, nil
}

func (b *Bill) add(r *request) error {
	if !b.till.IsZero() && (r.time.Before(b.from) || !r.time.Before(b.till)) {
		return nil
	}
	switch repeats, differs := b.seen.add(r); {
	case differs:
		return errors.New("an earlier line has the same id but other names or counts, and was added in place of this one")
	case repeats:
		b.Repeats++
		return nil
	}
	u := usage{requests: 1, tokens: r.tokens}
	if r.estimated {
		u.estimatedRequests, u.estimatedTokens = 1, r.tokens
	}
	if r.uncounted {
		u.uncountedRequests = 1
	}
	b.accountOf(r).add(u)
	return nil
}

func (b *Bill) accountOf(r *request) *account {
	// A name can hold any byte, so each is followed by where it began.
	b.key = append(b.key[:0], r.model...)
	for _, group := range b.groupings {
		b.key = binary.BigEndian.AppendUint32(group(b.key, r), uint32(len(b.key)))
	}
	a := b.accounts[string(b.key)]
	if a == nil {
		a = &account{model: string(r.model)}
		for _, group := range b.groupings {
			a.names = append(a.names, string(group(nil, r)))
		}
		b.accounts[string(b.key)] = a
	}
	return a
}
