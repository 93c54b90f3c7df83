package octavia

import (
	"bytes"
	"context"
	"io"
)

// A reply from Keystone up to these sizes never waits for a turn. That is a catalog of some 400 endpoints.
const (
	ordinaryLoginValues = 5000
	ordinaryLoginBytes  = 128 << 10
)

// loginTurns has the process decode one large reply from Keystone at a time. gophercloud
// decodes it into maps, several times over, and a tenant can have hundreds of logins start together.
var loginTurns = make(chan struct{}, 1)

// loginTurn is one login's hold on loginTurns. It is never held while waiting for the network, so no server can keep it.
type loginTurn struct{ held bool }

type loginTurnKey struct{}

// withLoginTurn marks the requests of a login. The caller ends the turn when it has finished with the last reply.
func withLoginTurn(ctx context.Context) (context.Context, *loginTurn) {
	turn := &loginTurn{}
	return context.WithValue(ctx, loginTurnKey{}, turn), turn
}

// receive reads a whole reply, and returns it when it may be decoded.
func (t *loginTurn) receive(ctx context.Context, body *valueLimiter) (io.ReadCloser, error) {
	defer body.Close()
	text, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	if body.values > ordinaryLoginValues || len(text) > ordinaryLoginBytes {
		select {
		case loginTurns <- struct{}{}:
			t.held = true
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return io.NopCloser(bytes.NewReader(text)), nil
}

func (t *loginTurn) end() {
	if t.held {
		t.held = false
		<-loginTurns
	}
}
