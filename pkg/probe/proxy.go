package probe

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/net/proxy"
)

// proxyFor is a variable for the tests, as net/http reads the environment only once.
var proxyFor = http.ProxyFromEnvironment

// proxyError is a failure on the way to the endpoint. It never has the proxy's URL, which can hold a password.
type proxyError string

func (e proxyError) Error() string { return "the proxy that HTTPS_PROXY names " + string(e) }

// dial connects as a client would: through HTTPS_PROXY, unless NO_PROXY exempts the address.
func dial(ctx context.Context, address string) (net.Conn, error) {
	direct := &net.Dialer{KeepAlive: -1}
	via, err := proxyFor(&http.Request{URL: &url.URL{Scheme: "https", Host: address}})
	if err != nil || via == nil {
		return direct.DialContext(ctx, "tcp", address)
	}
	conn, err := tunnel(ctx, direct, via, address)
	if err == nil {
		return conn, nil
	}
	// A proxy that is there for the cloud's sake often allows no other port than 443.
	if conn, directErr := direct.DialContext(ctx, "tcp", address); directErr == nil {
		return conn, nil
	}
	if refusal, ok := errors.AsType[proxyError](err); ok {
		return nil, refusal
	}
	if isTimeout(err) || ctx.Err() != nil {
		return nil, proxyError("made no connection in time")
	}
	return nil, proxyError("failed: " + describe(err).Problem)
}

func tunnel(ctx context.Context, direct *net.Dialer, via *url.URL, address string) (net.Conn, error) {
	var dialer proxy.ContextDialer = direct
	port := "80"
	switch via.Scheme {
	case "socks5", "socks5h":
		socks, err := proxy.FromURL(via, direct)
		if err != nil {
			return nil, err
		}
		return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", address)
	case "https":
		dialer, port = &tls.Dialer{NetDialer: direct}, "443"
	}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), port)))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := connectThrough(conn, via.User, address); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func connectThrough(conn net.Conn, user *url.Userinfo, address string) error {
	request := &http.Request{
		Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{"User-Agent": {"lbhealth"}},
	}
	if password, _ := user.Password(); user != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	// The reader cannot run ahead into the tunnel, where we speak first.
	reply, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxReply)), request) //nolint:bodyclose // the body is the tunnel
	if err == nil && reply.StatusCode != http.StatusOK {
		err = proxyError(fmt.Sprintf("refused the connection (HTTP %d)", reply.StatusCode))
	}
	return err
}
