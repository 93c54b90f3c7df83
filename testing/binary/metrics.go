package binary

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// FreeAddress returns a loopback HOST:PORT that is not in use, for --metrics-bind-address and its like.
func FreeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return listener.Addr().String(), nil
}

// Metrics is one scrape, in Prometheus' text format.
type Metrics string

// Scrape reads /metrics at HOST:PORT: the families with these names, or all.
func Scrape(ctx context.Context, address string, names ...string) (Metrics, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/metrics?"+url.Values{"name[]": names}.Encode(), nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("scrape %s: %s", address, response.Status)
	}
	text, err := io.ReadAll(response.Body)
	return Metrics(text), err
}

// Values returns the value of each series that has this name and all these
// labels, which are written as in the scrape: `state="Tuned"`.
func (m Metrics) Values(name string, labels ...string) (values []float64) {
	for line := range strings.Lines(string(m)) {
		rest, named := strings.CutPrefix(line, name)
		if !named || !strings.HasPrefix(rest, "{") && !strings.HasPrefix(rest, " ") {
			continue
		}
		lacks := func(label string) bool {
			return !strings.Contains(rest, "{"+label) && !strings.Contains(rest, ","+label)
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(rest[strings.LastIndex(rest, " ")+1:]), 64)
		if err == nil && !slices.ContainsFunc(labels, lacks) {
			values = append(values, value)
		}
	}
	return values
}

// Sum adds up Values. It is 0 if no series matches.
func (m Metrics) Sum(name string, labels ...string) (sum float64) {
	for _, value := range m.Values(name, labels...) {
		sum += value
	}
	return sum
}
