package main

import (
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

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
