package soak

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"thinkwire/proxytest"
)

// A result is how a request ended for its client.
type result string

const (
	served     result = "served"
	abandoned  result = "abandoned"
	failed     result = "failed"
	turnedAway result = "turned away" // with a 503, or by the closing of an idle connection
)

// ask makes a request. It returns an error if the reply was wrong, whatever the circumstances.
func ask(client *http.Client, url string, e *entry) (result, error) {
	ctx, leave := context.WithCancel(context.Background())
	defer leave()
	body, size := e.request()
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, url+e.route, body) // the URL is valid
	request.ContentLength = int64(size)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Request-Id", strconv.Itoa(e.number))
	if e.fault == clientLeaves {
		defer context.AfterFunc(e.paused, leave)()
	}
	response, err := client.Do(request)
	switch {
	case ctx.Err() != nil:
		return abandoned, nil
	case errors.Is(err, context.DeadlineExceeded):
		return failed, err
	case err != nil:
		return turnedAway, nil
	case e.fault == clientPauses:
		time.Sleep(20 * time.Millisecond)
	}
	switch got := proxytest.Read(response); {
	case ctx.Err() != nil:
		return abandoned, nil
	case got.Status == http.StatusServiceUnavailable && (got.Header.Get("Retry-After") != "" || strings.Contains(got.Body, "look-up")):
		return turnedAway, nil
	case got.Status == http.StatusBadGateway && gjson.Get(got.Body, "error.message").Str != "":
		return failed, nil
	case got.Status != http.StatusOK:
		return failed, fmt.Errorf("status %d: %s", got.Status, got.Body)
	case e.hasStages():
		return e.judgeBlocks(got)
	default:
		return e.judgeBytes(got)
	}
}

func (p plan) judgeBytes(got proxytest.Response) (result, error) {
	want, _ := p.wholeReply()
	if p.stream {
		var events strings.Builder
		for _, t := range p.tokens() {
			events.WriteString(event(p.choice("delta", t)))
		}
		want = events.String() + "data: [DONE]\n\n"
	}
	switch {
	case got.Body == want && !got.Cut:
		return served, nil
	case strings.HasPrefix(want, got.Body) && got.Cut:
		return failed, nil
	}
	return failed, fmt.Errorf("got %.2000s", got.Body)
}

func (p plan) judgeBlocks(response proxytest.Response) (result, error) {
	got, want := readBlocks(p.route, response), p.blocks()
	got.List = slices.DeleteFunc(got.List, func(block string) bool { return block == "reasoning: " })
	isPrefix := len(got.List) <= len(want) && slices.EqualFunc(want[:len(got.List)], got.List, strings.HasPrefix)
	switch hasFailed := got.Error.Exists() || got.Final.Get("status").Str == "failed"; {
	case len(got.Faults) > 0:
	case hasFailed && isPrefix:
		return failed, nil
	case !hasFailed && got.Ended && slices.Equal(got.List, want) && got.Count == p.thoughts:
		return served, nil
	}
	return failed, fmt.Errorf("got %.200q, %d reasoning tokens and the faults %q in %.2000s", got.List, got.Count, got.Faults, got.Body)
}

// readBlocks gives a reply on any of the three APIs one shape.
func readBlocks(route string, response proxytest.Response) proxytest.Blocks {
	if route != chatRoute {
		return proxytest.ParseBlocks(route, response)
	}
	chat := proxytest.ParseChat(response)
	b := proxytest.Blocks{Response: response, Error: chat.Error, Ended: chat.Finish != "", Count: chat.Count, Faults: chat.Faults}
	if b.List = []string{"reasoning: " + chat.Reasoning}; chat.Content != "" {
		b.List = append(b.List, "answer: "+chat.Content)
	}
	for _, call := range chat.Calls {
		b.List = append(b.List, "call: "+call.Name+" "+call.Arguments)
	}
	return b
}
