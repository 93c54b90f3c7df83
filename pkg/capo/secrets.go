package capo

import (
	"context"
	"fmt"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"

	"github.com/lbhealth/lbhealth/pkg/credentials"
)

// Tenants write the Secrets, so the memory for reading them must not grow with their number.
const (
	// A Secret that has been fetched takes up to 2 MiB while it waits for its turn.
	maxSecretsInFlight = 24
	// Decoding and parsing the worst Secret takes tens of MiB, and a real one well under a millisecond.
	maxSecretsParsing = 1
)

// secretSlots bounds how many Secrets are in memory at once.
type secretSlots struct{ inFlight, parsing *semaphore.Weighted }

func newSecretSlots() secretSlots {
	return secretSlots{semaphore.NewWeighted(maxSecretsInFlight), semaphore.NewWeighted(maxSecretsParsing)}
}

// readSecret fetches and parses the Secret that an identity leads to.
func (c *Client) readSecret(ctx context.Context, namespace, name string, id Identity) (credentials.Credentials, error) {
	fail := func(err error) (credentials.Credentials, error) {
		return credentials.Credentials{}, fmt.Errorf("get Secret %s: %w", key(namespace, name), unusable(classify(err)))
	}
	if err := c.secrets.inFlight.Acquire(ctx, 1); err != nil {
		return fail(err)
	}
	defer c.secrets.inFlight.Release(1)
	// Unlike Secrets().Get, this leaves the reply undecoded: one with many keys grows tenfold.
	reply := c.core.RESTClient().Get().UseProtobufAsDefault().Namespace(namespace).Resource("secrets").Name(name).Do(ctx)
	if err := reply.Error(); err != nil {
		return fail(err)
	}

	if err := c.secrets.parsing.Acquire(ctx, 1); err != nil {
		return fail(err)
	}
	defer c.secrets.parsing.Release(1)
	var secret corev1.Secret
	if err := reply.Into(&secret); err != nil {
		return fail(err)
	}
	return credentials.FromSecret(key(namespace, name), secret.Data, id.CloudName, id.Region, c.defaultCA)
}
