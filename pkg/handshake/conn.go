// Package handshake bounds the memory that a tenant's server can take through TLS. crypto/tls accepts
// certificates of 256 KiB, parses them to as much as 80 times that, and keeps them for as long as the connection.
package handshake

import (
	"errors"
	"fmt"
	"math"
	"net"
	"sync"
	"sync/atomic"
)

const (
	// ordinary covers the handshake of an API server, about 2 KiB, and of a cloud with a public chain, about 6 KiB.
	ordinary = 8 << 10
	// mostTurns is how many larger handshakes the process works on at a time. Parsing the worst takes
	// several times as long as a whole ordinary handshake, so with more turns they would starve those of CPU.
	mostTurns = 1
)

// turns is the process's budget for parsing. A connection holds a turn only between one read and the
// next, and never while it waits for the network. So a server cannot keep a turn by being slow.
var turns = make(chan struct{}, mostTurns)

// ErrTooLarge is the error of a handshake that is over its limit.
var ErrTooLarge = errors.New("the TLS handshake is too large")

// TooLarge explains ErrTooLarge for a connection with this limit.
func TooLarge(limit int) string {
	return fmt.Sprintf("%v; the server may send %d KiB, its certificates included", ErrTooLarge, limit>>10)
}

// Conn is the connection under a TLS client, on which the server may send only so much.
type Conn struct {
	net.Conn
	remaining     atomic.Int64
	received      int
	done, hasTurn atomic.Bool
	closed        chan struct{}
	closeOnce     sync.Once
}

// Limit returns a connection whose reads fail with ErrTooLarge after limit bytes.
func Limit(conn net.Conn, limit int64) *Conn {
	c := &Conn{Conn: conn, closed: make(chan struct{})}
	c.remaining.Store(limit)
	return c
}

func (c *Conn) Read(p []byte) (int, error) {
	c.endTurn()
	remaining := c.remaining.Load()
	if remaining <= 0 {
		return 0, ErrTooLarge
	}
	n, err := c.Conn.Read(p[:min(int64(len(p)), remaining)])
	c.remaining.Add(-int64(n))
	if c.received += n; c.received > ordinary && err == nil && !c.done.Load() {
		c.awaitTurn()
	}
	return n, err
}

func (c *Conn) Write(p []byte) (int, error) {
	c.endTurn()
	return c.Conn.Write(p)
}

// Unlimited is for Allow, where the caller has other bounds.
const Unlimited = math.MaxInt64

// Allow says that the handshake has ended, and how many bytes the server may send from now on.
// A limit is still of use, as crypto/tls collects up to 256 KiB of a late handshake message before it looks at it.
func (c *Conn) Allow(bytes int64) {
	c.remaining.Store(bytes)
	c.done.Store(true)
	c.endTurn()
}

// Close also ends a wait for a turn.
func (c *Conn) Close() error {
	c.closeOnce.Do(func() { close(c.closed) })
	c.done.Store(true)
	c.endTurn()
	return c.Conn.Close()
}

func (c *Conn) awaitTurn() {
	select {
	case turns <- struct{}{}:
		c.hasTurn.Store(true)
	case <-c.closed:
	}
	if c.done.Load() { // Allow or Close came during the wait, and found no turn to end
		c.endTurn()
	}
}

func (c *Conn) endTurn() {
	if c.hasTurn.Swap(false) {
		<-turns
	}
}
