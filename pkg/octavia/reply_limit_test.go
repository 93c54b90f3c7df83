package octavia

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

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

func TestOnlyALargeReplyFromKeystoneTakesATurn(t *testing.T) {
	list := func(client *Client, patience time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		_, err := client.LoadBalancers(ctx, lb.Routine, "")
		return err
	}
	large := func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, `{"token": {}, "padding": [`+strings.Repeat("0,", ordinaryLoginValues)+`0]}`)
	}
	loginTurns <- struct{}{}
	if err := list(badCloud(t, "nothing", nil), time.Minute); err != nil {
		t.Errorf("an ordinary login: %v", err)
	}
	if err := list(badCloud(t, "auth/tokens", large), 200*time.Millisecond); err == nil || !strings.Contains(err.Error(), "in time") {
		t.Errorf("a large one did not wait: %v", err)
	}
	<-loginTurns
	if err := list(badCloud(t, "auth/tokens", large), time.Minute); err == nil || !strings.Contains(err.Error(), "the catalog has no") || len(loginTurns) > 0 {
		t.Errorf("a large one was not decoded, or has kept its turn: %v", err)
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
