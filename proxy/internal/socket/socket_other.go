//go:build !linux

package socket

import "net"

// Wrap returns tcp as it is.
func Wrap(tcp *net.TCPConn) net.Conn { return tcp }

// DelayAcks does nothing.
func DelayAcks(*net.TCPConn) {}
