package main

import (
	"errors"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

func TestLongestGapIncludesOneThatIsStillOpen(t *testing.T) {
	var p pulse
	for _, second := range []int{100, 110, 155, 165} {
		p.beat(at(second))
	}
	if got := p.longestGap(at(170)); got != 45*time.Second {
		t.Errorf("got %s, want 45s", got)
	}
	if got := p.longestGap(at(225)); got != time.Minute {
		t.Errorf("got %s, want 1m", got)
	}
}

func TestLeaseIsRetriedAtOnce(t *testing.T) {
	client, failures, closed := fake.NewClientset(), 3, 0
	client.PrependReactor("update", "leases", func(clienttesting.Action) (bool, runtime.Object, error) {
		failures--
		return failures >= 0, nil, errors.New("no answer")
	})
	holder := newLeaseHolder(client.CoordinationV1().Leases(objectNamespace), func() { closed++ })
	if !holder.renew(t.Context()) || holder.latest.Spec.RenewTime == nil {
		t.Fatal("the lease was not renewed at the fourth try")
	}
	if closed != 2 {
		t.Errorf("idle connections were closed %d times, want once for each failure after the first", closed)
	}
}
