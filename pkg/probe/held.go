package probe

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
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
	// Held is nil if the handshake did not end, and Failure then says why.
	Held        Held
	Certificate lb.Certificate
	Failure     lb.Answer
}

// Dial opens a connection to address (host:port), within the timeout. The caller must ask on it at once, or close
// it: kube-apiserver delays its exit by 5 s for a connection that has sent no request.
func Dial(ctx context.Context, address string, timeout time.Duration) Dialled {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, certificate, err := connect(limited, address)
	if err != nil {
		return Dialled{Failure: failed(ctx, limited, timeout, err)}
	}
	retransmitOften(conn.wire.Conn)
	h := &held{conn: conn, host: address, server: certificate.Digest, bounded: io.LimitedReader{R: conn}, keepAlive: keepAlive}
	h.reader = bufio.NewReaderSize(&h.bounded, 512)
	return Dialled{Held: h, Certificate: certificate}
}

// held speaks HTTP/1.1, since kube-apiserver closes an HTTP/2 connection after each anonymous request.
type held struct {
	conn         connection
	host, server string
	bounded      io.LimitedReader
	reader       *bufio.Reader
	// request is made at the first Ask, as each one sends the same.
	request []byte
	// sentEarly is how many bytes of the next request have gone out already.
	sentEarly int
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
		return lb.Answer{Problem: answerTooLong}
	case isTimeout(err):
		return TimedOut(lb.NoAnswer, patience)
	}
	return describe(err)
}

func (h *held) ask(path string) (lb.Answer, error) {
	h.bounded.N = maxReply
	h.conn.wire.Allow(maxReplyOnWire)
	if h.request == nil {
		h.request = []byte("GET " + path + " HTTP/1.1\r\nHost: " + h.host + "\r\nUser-Agent: lbhealth\r\n\r\n")
	}
	if err := h.send(); err != nil {
		return lb.Answer{}, err
	}
	if h.skipPlainOK() {
		return lb.Answer{Status: http.StatusOK, Server: h.server}, nil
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

// skipPlainOK consumes the answer if it is all there, and is the one that a ready kube-apiserver gives.
// A large fleet gets thousands of those a second, and parsing their headers would take an eighth of our CPU.
func (h *held) skipPlainOK() bool {
	arrived, _ := h.reader.Peek(h.reader.Buffered()) // what is buffered is there
	head, body, _ := bytes.Cut(arrived, []byte("\r\n\r\n"))
	if !bytes.HasPrefix(head, []byte("HTTP/1.1 200 OK\r\n")) || !bytes.HasSuffix(head, []byte("\r\nContent-Length: 2")) || len(body) != 2 {
		return false
	}
	h.reader.Reset(&h.bounded)
	return true
}

// send writes the request, and waits until its answer begins.
func (h *held) send() error {
	text := h.request[h.sentEarly:]
	for h.sentEarly = 0; ; h.sentEarly++ {
		if err := h.conn.SetDeadline(time.Now().Add(h.keepAlive)); err != nil {
			return err
		}
		if _, err := h.conn.Write(text); err != nil {
			return err
		}
		if _, err := h.reader.Peek(1); !isTimeout(err) || h.sentEarly+1 == int(patience/keepAlive) {
			return err
		}
		text = h.request[h.sentEarly : h.sentEarly+1]
	}
}

// Close sends no TLS alert, which could wait for a server that has vanished.
func (h *held) Close() { h.conn.wire.Close() }
