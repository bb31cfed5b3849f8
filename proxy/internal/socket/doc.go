// Package socket makes a small read or write on a TCP connection cheaper, on Linux.
//
// It does not tell the scheduler that the call might block, which on a
// non-blocking socket it cannot. Otherwise every event that ends an idle spell
// also wakes the runtime's monitor thread. docs/performance.md has the gains.
package socket
