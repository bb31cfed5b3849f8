package upstream

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"thinkwire/config"
)

// A server answers each request, unless it has been told how to close instead.
type server struct {
	client      *Client
	connections chan *net.TCPConn
	requests    atomic.Int32
	closeOnce   atomic.Pointer[func(*net.TCPConn)]
}

func startServer(t *testing.T) *server {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &server{connections: make(chan *net.TCPConn, 8), client: New(config.Upstream{
		Base: url.URL{Scheme: "http", Host: ln.Addr().String()}, ConnectTimeout: time.Minute, ReadTimeout: time.Minute, StallTimeout: time.Minute,
	})}
	var running sync.WaitGroup
	running.Go(func() {
		for conn, err := ln.Accept(); err == nil; conn, err = ln.Accept() {
			s.connections <- conn.(*net.TCPConn)
			running.Go(func() { s.serve(conn.(*net.TCPConn)) })
		}
	})
	t.Cleanup(func() { _ = ln.Close(); s.client.Close(); running.Wait() })
	return s
}

func (s *server) serve(conn *net.TCPConn) {
	defer func() { _ = conn.Close() }()
	for r := bufio.NewReader(conn); ; {
		request, err := http.ReadRequest(r)
		if err != nil {
			return
		}
		_, _ = io.Copy(io.Discard, request.Body)
		s.requests.Add(1)
		if prepare := s.closeOnce.Swap(nil); prepare != nil {
			(*prepare)(conn)
			return
		}
		_, _ = io.WriteString(conn, "HTTP/1.1 204 No Content\r\n\r\n")
	}
}

func (s *server) do(method string, r Request) error {
	r.Header, r.Target = new(fasthttp.RequestHeader), "/"
	r.Header.SetMethod(method)
	reply, err := s.client.Do(context.Background(), r)
	if err == nil {
		reply.Close()
	}
	return err
}

// warm leaves a connection in the pool, and returns both of its ends.
func (s *server) warm(t *testing.T) (*conn, *net.TCPConn) {
	if err := s.do(http.MethodGet, Request{}); err != nil {
		t.Fatal(err)
	}
	s.requests.Store(0)
	return s.client.pool.idle[0], <-s.connections
}

func TestWhatWasReadIsSentAgainOnlyIfItCannotGenerate(t *testing.T) {
	for how, closing := range map[string]func(*net.TCPConn){
		"FIN":   func(*net.TCPConn) {},
		"reset": func(c *net.TCPConn) { _ = c.SetLinger(0) },
	} {
		for _, tc := range []struct {
			method   string
			request  Request
			arrivals int32
		}{
			{http.MethodPost, Request{Body: []byte("{}")}, 1},
			{http.MethodPost, Request{Body: make([]byte, 8<<20)}, 1},
			{http.MethodDelete, Request{}, 1},
			{http.MethodPost, Request{Body: []byte("{}"), Idempotent: true}, 2},
			{http.MethodGet, Request{}, 2},
		} {
			s := startServer(t)
			s.warm(t)
			s.closeOnce.Store(&closing)
			err := s.do(tc.method, tc.request)
			if s.requests.Load() != tc.arrivals || errors.Is(err, errNoAnswer) != (tc.arrivals == 1) || s.client.Losses() != 1 {
				t.Errorf("%s, %s of %d bytes: %d arrived, error %v", how, tc.method, len(tc.request.Body), s.requests.Load(), err)
			}
		}
	}
}

// A racedStream runs before ahead of its first write, when the pool has already vouched for it.
type racedStream struct {
	io.ReadWriter
	before func()
}

func (r racedStream) Write(p []byte) (int, error) {
	r.before()
	return r.ReadWriter.Write(p)
}

func TestAConnectionThatWasAlreadyDeadCostsNoRequest(t *testing.T) {
	for name, tc := range map[string]struct {
		reset, inPool bool
		size          int
	}{
		"closed in the pool":            {inPool: true, size: 2},
		"closed as it is taken":         {size: 2},
		"closed before a large request": {size: 8 << 20},
		"reset as it is taken":          {reset: true, size: 2},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "closed as it is taken" && runtime.GOOS != "linux" {
				t.Skip("only Linux tells what was acknowledged")
			}
			s := startServer(t)
			ours, theirs := s.warm(t)
			kill := sync.OnceFunc(func() {
				if tc.reset {
					_ = theirs.SetLinger(0)
				}
				_ = theirs.Close()
				for ours.Quiet() && !tc.reset {
					runtime.Gosched()
				}
			})
			if ours.stream = (racedStream{ours.stream, kill}); tc.inPool {
				kill()
			}
			if err := s.do(http.MethodPost, Request{Body: make([]byte, tc.size)}); err != nil || s.requests.Load() != 1 {
				t.Errorf("%d arrived, error %v", s.requests.Load(), err)
			}
		})
	}
}

func TestAConnectionNearAKeepAliveTimeoutIsWatchedButNotUsed(t *testing.T) {
	s := startServer(t)
	old, _ := s.warm(t)
	s.client.pool.mu.Lock()
	old.idleSince = old.idleSince.Add(-maxReuse)
	s.client.pool.mu.Unlock()
	if s.client.pool.take() != nil || !old.Quiet() {
		t.Error("it was taken or closed")
	}
}

func TestPrelude(t *testing.T) {
	for _, tc := range []struct {
		body         string
		stream, over bool
	}{
		{"", true, false},
		{": a: data\r\n\r\n:\n\n", true, false},
		{": a\rdata: 1", true, true},
		{"\n \t\r\n", false, false},
		{"\n {", false, true},
		{":", false, true},
	} {
		for cut := range len(tc.body) + 1 {
			p := prelude{hasComments: tc.stream}
			p.scan([]byte(tc.body[:cut]))
			if p.scan([]byte(tc.body[cut:])); p.over != tc.over {
				t.Errorf("%q cut at %d: over is %t", tc.body, cut, p.over)
			}
		}
	}
}

func TestWhatHasArrivedCanBeReadAfterTheContextHasEnded(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("other systems discard it")
	}
	s, stopped := startServer(t), make(chan struct{})
	ctx, leave := context.WithCancel(t.Context())
	begun := make(chan struct{})
	s.closeOnce.Store(new(func(conn *net.TCPConn) {
		defer close(stopped)
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
		<-begun
		_, _ = io.WriteString(conn, "6\r\ntokens\r\n")
		leave()
		_, _ = io.Copy(io.Discard, conn)
		_, _ = io.WriteString(conn, "0\r\n\r\n") // which only answers the closing
	}))
	reply, err := s.client.Do(ctx, Request{Header: new(fasthttp.RequestHeader), Target: "/"})
	if close(begun); err != nil {
		t.Fatal(err)
	}
	defer reply.Close()
	<-stopped
	if body, err := io.ReadAll(reply); string(body) != "tokens" || !errors.Is(err, context.Canceled) {
		t.Errorf("got %q and %v", body, err)
	}
}
