// Package route chooses among the addresses at which a cluster's API endpoint may answer us:
// one that somebody has named, the one that clients use, and the load balancer's own.
package route

import (
	"errors"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

var hostName = regexp.MustCompile(`^[\w.-]+$`)

// Parse returns the HOST or HOST:PORT that somebody has typed, or pasted from a kubeconfig.
func Parse(typed string) (string, error) {
	endpoint := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(typed), "https://"), "/")
	host, port, _ := net.SplitHostPort(WithPort(endpoint, 1)) // both are empty if it fails
	_, notAnAddress := netip.ParseAddr(host)
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || notAnAddress != nil && !hostName.MatchString(host) {
		return "", errors.New("must be HOST or HOST:PORT")
	}
	return endpoint, nil
}

// WithPort returns the endpoint as HOST:PORT, with this port unless it has one. An empty one stays so.
func WithPort(endpoint string, port int) string {
	if _, _, err := net.SplitHostPort(endpoint); err == nil || endpoint == "" {
		return endpoint
	}
	return net.JoinHostPort(strings.Trim(endpoint, "[]"), strconv.Itoa(port))
}

// Route remembers which address has answered. Its zero value is ready, and it is safe for concurrent use.
type Route struct{ found atomic.Pointer[string] }

// Pick returns the address to use of these, which are in order of preference. It is empty if there is none.
func (r *Route) Pick(addresses []string) string {
	if found := r.found.Load(); found != nil && slices.Contains(addresses, *found) {
		return *found
	}
	if len(addresses) == 0 {
		return ""
	}
	return addresses[0]
}

// Find asks the addresses in turn, and returns the answers of the first that leads to the pool.
// If none does, it returns those of the preferred one.
func (r *Route) Find(addresses []string, pool lb.Pool, ask func(address string) []lb.Answer) (first []lb.Answer) {
	for i, address := range addresses {
		answers := ask(address)
		if i == 0 {
			first = answers
		}
		// A closed connection shows no certificate, so it is evidence only at the preferred address.
		leadsToPool := func(a lb.Answer) bool {
			return i == 0 && a.Reached() || a.Status != 0 && !isForeign(a, addresses[:i], pool)
		}
		if slices.ContainsFunc(answers, leadsToPool) {
			r.found.Store(&address)
			return answers
		}
	}
	return first
}

// isForeign reports whether an answer may have come from something else. Private addresses
// repeat from one network to the next, so ours can have another cluster at a load balancer's.
func isForeign(a lb.Answer, publicAddresses []string, pool lb.Pool) bool {
	names := strings.Fields(a.Names)
	ours := func(name string) bool {
		isHost := func(address string) bool {
			host, _, _ := net.SplitHostPort(address)
			return strings.EqualFold(host, name)
		}
		return slices.ContainsFunc(publicAddresses, isHost) || slices.ContainsFunc(pool.Members, func(m lb.Member) bool {
			// CAPO's members carry their node's name. Others have only their address to show, which repeats too.
			node := pool.NodeName(m)
			return name == node || strings.HasPrefix(name, node+".") || node == m.Name && name == m.Address
		})
	}
	// Every API server's certificate has the address of its cluster's kubernetes Service.
	return slices.ContainsFunc(names, isNetworkAddress) && !slices.ContainsFunc(names, ours)
}

func isNetworkAddress(name string) bool {
	address, err := netip.ParseAddr(name)
	return err == nil && !address.IsLoopback()
}
