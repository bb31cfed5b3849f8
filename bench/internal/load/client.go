package load

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"thinkwire/bench/internal/reply"
	"thinkwire/bench/internal/script"
)

// An Endpoint is an OpenAI-compatible server and the way to call it.
type Endpoint struct {
	URL     string
	Key     string
	Model   string        // empty for the first that the server lists
	Timeout time.Duration // for one request, to the end of its reply
	Expect  reply.Form
	Limits  Limits
	// Timestamps asks the mock to say when it wrote each event.
	Timestamps bool
}

// A Client sends requests to one endpoint.
type Client struct {
	endpoint Endpoint
	api      *url.URL // ends with /v1
	// A bare transport follows no redirect, uses no proxy from the
	// environment and unpacks nothing, so what is timed is the target alone.
	transport *http.Transport
}

// NewClient returns a client, having asked the server for a model if the
// endpoint names none.
func NewClient(ctx context.Context, endpoint Endpoint) (*Client, error) {
	api, err := apiURL(endpoint.URL)
	if err != nil {
		return nil, err
	}
	var protocols http.Protocols
	protocols.SetHTTP1(true) // a connection for each stream, also over TLS
	c := &Client{endpoint: endpoint, api: api, transport: &http.Transport{
		Protocols:           &protocols,
		DisableCompression:  true,
		MaxIdleConnsPerHost: math.MaxInt,
		IdleConnTimeout:     4 * time.Second, // vLLM closes idle connections after 5 s
	}}
	defer c.Disconnect()
	if endpoint.Model == "" {
		if c.endpoint.Model, err = c.firstModel(ctx); err != nil {
			return nil, fmt.Errorf("cannot list the models of %s (--model names one): %w", api, err)
		}
	}
	return c, nil
}

// apiURL accepts a server's address with or without /v1 or /v1/chat/completions.
func apiURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%q is not a URL such as http://127.0.0.1:8000", address)
	}
	if u.User != nil {
		return nil, errors.New("a URL must not hold credentials, since reports show it; use --key")
	}
	path := strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/chat/completions")
	u.Path = strings.TrimSuffix(path, "/v1") + "/v1"
	return u, nil
}

// Model returns the model that requests name.
func (c *Client) Model() string { return c.endpoint.Model }

// Disconnect closes the idle connections. The client can still be used.
func (c *Client) Disconnect() { c.transport.CloseIdleConnections() }

func (c *Client) firstModel(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, c.endpoint.Timeout)
	defer cancel()
	response, fault := c.open(ctx, http.MethodGet, "models", nil)
	if fault != nil {
		return "", fmt.Errorf("%s: %s", fault.Kind, fault.Detail)
	}
	defer discard(response.Body)
	var list struct {
		Data []struct {
			ID string `json:"id"`
		} `json:"data"`
	}
	if err := json.NewDecoder(response.Body).Decode(&list); err != nil {
		return "", err
	}
	if len(list.Data) == 0 {
		return "", errors.New("the list is empty")
	}
	return list.Data[0].ID, nil
}

// Ask sends the first request of a workload and returns its checked reply.
func (c *Client) Ask(ctx context.Context, workload *Workload) (*reply.Reply, *reply.Fault) {
	req := workload.request(c.Model(), 0)
	r, fault := c.exchange(ctx, req, new(gauge), func() {})
	if fault == nil {
		_, fault = r.Check(&req.Request, c.endpoint.Expect)
	}
	return r, fault
}

// exchange sends a request and reads its reply, counting it in open meanwhile.
// It calls begun once the headers have come or failed to.
func (c *Client) exchange(ctx context.Context, req *request, open *gauge, begun func()) (r *reply.Reply, fault *reply.Fault) {
	ctx, cancel := context.WithTimeout(ctx, c.endpoint.Timeout)
	defer cancel()
	defer func() {
		if fault != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			fault = reply.Faultf(reply.Timeout, "the reply did not end within %v", c.endpoint.Timeout)
		}
	}()

	// A stream counts from its headers, since until then it may be waiting to
	// be accepted. A whole reply has no such sign of life.
	if !req.Stream {
		open.enter()
		defer open.leave()
	}
	response, fault := c.open(ctx, http.MethodPost, dialectOf(req.api).path, req.body)
	if begun(); fault != nil {
		return nil, fault
	}
	defer discard(response.Body)
	read := reply.ReadWhole
	if req.Stream {
		open.enter()
		defer open.leave()
		read = reply.ReadStream
	}
	if r, fault = read(req.api, response.Body); fault == nil {
		r.ID = cmp.Or(r.ID, response.Header.Get(script.IDHeader))
	}
	return r, fault
}

// newRequest joins a small body, which then leaves in one packet with its headers.
func newRequest(ctx context.Context, method, url string, body [][]byte) (*http.Request, error) {
	const small = 64 << 10
	size := 0
	for _, piece := range body {
		size += len(piece)
	}
	if size <= small {
		return http.NewRequestWithContext(ctx, method, url, bytes.NewReader(slices.Concat(body...)))
	}
	pieces := func() (io.ReadCloser, error) { return io.NopCloser(new(net.Buffers(slices.Clone(body)))), nil }
	req, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err == nil {
		req.ContentLength, req.GetBody = int64(size), pieces
		req.Body, err = pieces()
	}
	return req, err
}

// open returns a reply that has the status 200.
func (c *Client) open(ctx context.Context, method, path string, body [][]byte) (*http.Response, *reply.Fault) {
	req, err := newRequest(ctx, method, c.api.JoinPath(path).String(), body)
	if err != nil {
		return nil, reply.Faultf(reply.Connection, "%v", err)
	}
	req.Header.Set("Content-Type", "application/json")
	if path == dialectOf(reply.Messages).path {
		req.Header.Set("Anthropic-Version", "2023-06-01")
	}
	if c.endpoint.Key != "" {
		req.Header.Set("Authorization", "Bearer "+c.endpoint.Key)
	}
	if c.endpoint.Timestamps {
		req.Header.Set(script.TimestampHeader, "1")
	}
	response, err := c.transport.RoundTrip(req)
	if err != nil {
		return nil, reply.Faultf(reply.Connection, "%v", err)
	}
	if response.StatusCode != http.StatusOK {
		defer discard(response.Body)
		return nil, c.refusal(response)
	}
	return response, nil
}

// refusal describes a reply whose status is not 200.
func (c *Client) refusal(response *http.Response) *reply.Fault {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 4096)) // the status is the fault
	message := strings.TrimSpace(string(body))
	if c.endpoint.Key != "" {
		// Some servers quote the key that they refuse, and reports get shared.
		message = strings.ReplaceAll(message, c.endpoint.Key, "[key]")
	}
	return reply.Faultf(reply.Kind(fmt.Sprint("http_", response.StatusCode)), "%s", reply.Excerpt(message))
}

// discard closes a body whose reading has already decided the outcome.
func discard(body io.Closer) { _ = body.Close() }
