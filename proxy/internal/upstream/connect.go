package upstream

import (
	"context"
	"net"
	"time"

	"thinkwire/proxy/internal/socket"
)

// connect opens a TCP connection. Out of descriptors, it waits briefly for one.
func (c *Client) connect(ctx context.Context) (net.Conn, error) {
	const patience, pause = time.Second, 20 * time.Millisecond
	for began := time.Now(); ; time.Sleep(pause) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.address)
		if !socket.IsExhausted(err) || time.Since(began) > patience || ctx.Err() != nil {
			return conn, err
		}
		c.CloseIdle()
	}
}

// CloseIdle closes the connections in the pool.
func (c *Client) CloseIdle() {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	c.pool.expireLocked(0)
}
