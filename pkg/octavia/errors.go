package octavia

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/lbhealth/lbhealth/pkg/handshake"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

// cloudError is worded by us alone, so it is safe to show. Its kind is one of lb's errors, or nil.
type cloudError struct {
	kind error
	text string
}

func (e *cloudError) Error() string { return e.text }
func (e *cloudError) Unwrap() error { return e.kind }

func failure(kind error, format string, args ...any) error {
	return &cloudError{kind, lb.Printable(fmt.Sprintf(format, args...))}
}

// classify replaces an error that may quote a reply with one of our own.
func (c *Client) classify(err error) error {
	if ours, ok := errors.AsType[*cloudError](err); ok {
		return ours
	}
	if reply, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		return classifyReply(reply.Actual, reply.Body)
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return failure(nil, "the certificate is signed by an unknown authority; %s", c.creds.CAHint)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return failure(nil, "the certificate has expired, or is not valid for this host")
	}
	if _, notTLS := errors.AsType[tls.RecordHeaderError](err); notTLS || errors.Is(err, http.ErrSchemeMismatch) {
		return failure(nil, "the server does not speak TLS on this port; check the URL's port, or whether it should start with http://")
	}
	if errors.Is(err, handshake.ErrTooLarge) {
		return failure(nil, "%s", handshake.TooLarge(maxHandshake))
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return failure(nil, "the reply is larger than %d MiB", maxReply>>20)
	}
	network, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, context.Canceled):
		return context.Canceled
	case errors.Is(err, context.DeadlineExceeded):
		return failure(nil, "no whole reply came in time")
	case isNetwork && network.Op == "proxyconnect":
		return failure(nil, "cannot reach the proxy that HTTPS_PROXY or HTTP_PROXY names: %.200s", network.Err.Error())
	case isNetwork:
		return failure(nil, "%.200s", network.Error())
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return failure(nil, "the reply was cut short")
	}
	return failure(nil, "the reply is lost or malformed")
}

// classifyReply reads the body only where Octavia gives one status two meanings.
func classifyReply(status int, body []byte) error {
	kind, meaning := error(nil), http.StatusText(status)
	switch status {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		meaning = "the reply is a redirect that cannot be followed"
	case http.StatusBadRequest:
		kind, meaning = lb.ErrRefused, "the request was found invalid"
	case http.StatusUnauthorized:
		kind, meaning = lb.ErrDenied, "the credentials were not accepted"
	case http.StatusForbidden:
		kind, meaning = lb.ErrDenied, "policy does not allow this; in the load balancer's project the user needs the roles member and reader, or before OpenStack 2025.1, load-balancer_member"
		if bytes.Contains(body, []byte("Quota has been met")) {
			kind, meaning = lb.ErrQuota, "the project's quota of health monitors has been met"
			if bytes.Contains(body, []byte("resources: Member")) {
				meaning = "the project's quota of members has been met"
			}
		}
	case http.StatusNotFound:
		kind, meaning = lb.ErrNotFound, "not found"
	case http.StatusProxyAuthRequired:
		return proxyRefusal(status)
	case http.StatusConflict:
		kind, meaning = lb.ErrConflict, "another change is under way"
		if bytes.Contains(body, []byte("already has a health monitor")) {
			meaning = "the pool already has a monitor"
		}
	case http.StatusTooManyRequests:
		kind, meaning = lb.ErrConflict, "the cloud limits our requests"
	case http.StatusInternalServerError:
		if bytes.Contains(body, []byte("valid IP address from Unset")) {
			kind, meaning = lb.ErrRefused, "this OVN provider cannot update a member that has no subnet; its releases from 3.1.1 on can, except 4.0.0"
		}
	case http.StatusNotImplemented:
		kind, meaning = lb.ErrRefused, "the provider does not support this"
	}
	return failure(kind, "%s (HTTP %d)", meaning, status)
}

func proxyRefusal(status int) error {
	return failure(nil, "the proxy refused the connection (HTTP %d); check HTTPS_PROXY and its credentials, or list the cloud in NO_PROXY", status)
}
