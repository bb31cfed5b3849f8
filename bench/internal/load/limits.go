package load

import (
	"slices"
	"time"

	"thinkwire/bench/internal/reply"
)

// Limits are what a right reply must keep to, to count as goodput. Zero is no limit.
type Limits struct {
	FirstToken time.Duration `json:"first_token_ns,omitzero"`
	// TokenGap holds for the longest gap, since a mean would hide a stall.
	TokenGap time.Duration `json:"token_gap_ns,omitzero"`
}

func (l Limits) metBy(r *reply.Reply, start time.Time) bool {
	if l.FirstToken > 0 {
		if first := r.FirstToken(); first.IsZero() || first.Sub(start) > l.FirstToken {
			return false
		}
	}
	return l.TokenGap == 0 || len(r.Gaps) == 0 || slices.Max(r.Gaps) <= l.TokenGap
}
