package backend

import (
	"errors"
	"io"
	"testing"
	"time"
)

func TestAFailedRefreshIsTriedAgain(t *testing.T) {
	for name, tc := range map[string]struct {
		failure error
		want    string
	}{
		"at once, if it may pass": {io.EOF, "new"},
		"not soon, if it stands":  {errNotFound, "old"},
	} {
		t.Run(name, func(t *testing.T) {
			server, c := new(Server), cache[string]{limit: 1}
			get := func(since time.Time, value string, err error) string {
				got, _ := c.get(&Session{server: server, lookupBudget: lookupBudget}, "", freshness{since: since}, func() (string, error) { return value, err })
				return got
			}
			get(time.Time{}, "old", nil)
			if got := get(time.Time{}, "needless", nil); got != "old" {
				t.Errorf("without a doubt: got %q", got)
			}
			doubt := time.Now()
			if got := get(doubt, "", tc.failure); got != "old" {
				t.Errorf("during the failure: got %q", got)
			}
			if got := get(doubt, "new", nil); got != tc.want {
				t.Errorf("after it: got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestASlowLookUpServesLaterRequests(t *testing.T) {
	server, c, release := new(Server), cache[int]{limit: 1}, make(chan int)
	fetch := func() (int, error) { return <-release, nil }
	if _, err := c.get(&Session{server: server}, "", freshness{}, fetch); !errors.Is(err, errSlow) {
		t.Errorf("got %v", err)
	}
	release <- 4
	if got, err := c.get(&Session{server: server, lookupBudget: lookupBudget}, "", freshness{}, fetch); got != 4 {
		t.Errorf("got %v, %v", got, err)
	}
}
