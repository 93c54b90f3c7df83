package octavia

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

func TestADenseReplyIsRefused(t *testing.T) {
	for _, part := range []string{"auth/tokens", "loadbalancers"} {
		client := badCloud(t, part, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusCreated)
			fmt.Fprint(w, `{"padding": [`+strings.Repeat(`{"":0},`, 200_000)+`0]}`)
		})
		if _, err := client.LoadBalancers(t.Context(), lb.Routine, ""); err == nil || !strings.Contains(err.Error(), "the reply holds too many values") {
			t.Errorf("%s: got %v", part, err)
		}
	}
}

func TestOnlyValuesOutsideStringsCount(t *testing.T) {
	many := strings.Repeat("0,", maxValues)
	for start, want := range map[string]error{`["`: nil, `["\"`: nil, `["a",`: errTooManyValues, `["\\",`: errTooManyValues} {
		if _, err := io.ReadAll(&valueLimiter{ReadCloser: io.NopCloser(strings.NewReader(start + many))}); !errors.Is(err, want) {
			t.Errorf("after %s: got %v, want %v", start, err, want)
		}
	}
}
