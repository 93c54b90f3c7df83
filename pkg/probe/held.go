package probe

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	// patience is how long a held connection waits for an answer. A frozen server answers
	// when it thaws, and once it is out of rotation no new connection can reach it.
	patience = 10 * time.Minute
	// Octavia closes a connection that has been quiet for 50 s. So while we wait,
	// the next request goes out early, one byte at this interval.
	keepAlive = 20 * time.Second
)

// Held is one connection through a load balancer, which stays with the server that it first reached.
type Held interface {
	// Ask requests path, which must be the same each time. After an answer without a status, the connection is of no more use.
	Ask(path string) lb.Answer
	// Close may be called while Ask waits, and ends that.
	Close()
}

// Dialled is the result of Dial.
type Dialled struct {
	// Held is nil if the handshake did not end, and Problem then says why, as in lb.Answer.
	Held        Held
	Certificate lb.Certificate
	Problem     string
}

// Dial opens a connection to address (host:port). The caller must ask on it at once, or close
// it: kube-apiserver delays its exit by 5 s for a connection that has sent no request.
func Dial(ctx context.Context, address string) Dialled {
	limited, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	conn, err := connect(limited, address)
	if err != nil {
		return Dialled{Problem: problem(ctx, limited, err)}
	}
	retransmitOften(conn.NetConn())
	certificate := certificateOf(conn)
	h := &held{conn: conn, host: address, server: certificate.Digest, bounded: io.LimitedReader{R: conn}, keepAlive: keepAlive}
	h.reader = bufio.NewReaderSize(&h.bounded, 512)
	return Dialled{Held: h, Certificate: certificate}
}

// held speaks HTTP/1.1, since kube-apiserver closes an HTTP/2 connection after each anonymous request.
type held struct {
	conn         *tls.Conn
	host, server string
	bounded      io.LimitedReader
	reader       *bufio.Reader
	// sentEarly is the start of the next request, if that has gone out already.
	sentEarly string
	keepAlive time.Duration
}

func (h *held) Ask(path string) lb.Answer {
	if !isPath(path) {
		return notAPath(path)
	}
	answer, err := h.ask(path)
	switch {
	case err == nil:
		return answer
	case h.bounded.N == 0:
		return lb.Answer{Problem: "the answer is too long"}
	case isTimeout(err):
		return lb.Answer{Problem: lb.NoAnswer + " within " + patience.String()}
	}
	return lb.Answer{Problem: describe(err)}
}

func (h *held) ask(path string) (lb.Answer, error) {
	h.bounded.N = maxReply
	if err := h.send("GET " + path + " HTTP/1.1\r\nHost: " + h.host + "\r\nUser-Agent: lbhealth\r\n\r\n"); err != nil {
		return lb.Answer{}, err
	}
	reply, err := http.ReadResponse(h.reader, nil)
	if err != nil {
		return lb.Answer{}, err
	}
	defer reply.Body.Close()
	answer := lb.Answer{Status: reply.StatusCode, Server: h.server}
	if reply.StatusCode != http.StatusInternalServerError {
		_, err = io.Copy(io.Discard, reply.Body)
		return answer, err
	}
	body, err := io.ReadAll(reply.Body)
	answer.ShuttingDown, answer.Checks = onlyShutdownFailed(string(body)), failedChecks(string(body))
	return answer, err
}

// send writes the request, and waits until its answer begins.
func (h *held) send(request string) error {
	text := strings.TrimPrefix(request, h.sentEarly)
	for sent := 0; ; sent++ {
		h.sentEarly = request[:sent]
		if err := h.conn.SetDeadline(time.Now().Add(h.keepAlive)); err != nil {
			return err
		}
		if _, err := io.WriteString(h.conn, text); err != nil {
			return err
		}
		if _, err := h.reader.Peek(1); !isTimeout(err) || sent+1 == int(patience/keepAlive) {
			return err
		}
		text = request[sent : sent+1]
	}
}

// Close sends no TLS alert, which could wait for a server that has vanished.
func (h *held) Close() { h.conn.NetConn().Close() }
