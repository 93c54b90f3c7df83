package capo

import (
	"context"
	"fmt"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"

	"github.com/lbhealth/lbhealth/pkg/credentials"
)

const (
	// maxSecretsInFlight bounds the fetched Secrets that wait to be parsed, at up to 2 MiB each.
	maxSecretsInFlight = 24
	// smallSecret is room for a usual clouds.yaml and its CA.
	smallSecret = 16 << 10
)

// secretSlots keeps the memory for reading Secrets, which tenants write, from growing with their number.
type secretSlots struct {
	inFlight *semaphore.Weighted
	// Decoding and parsing the worst Secret takes tens of MiB, so they take turns.
	// Small ones have their own queue, so as not to wait behind a tenant's huge ones.
	parseSmall, parseLarge *semaphore.Weighted
}

func newSecretSlots() secretSlots {
	return secretSlots{semaphore.NewWeighted(maxSecretsInFlight), semaphore.NewWeighted(1), semaphore.NewWeighted(1)}
}

// readSecret fetches and parses the Secret that an identity leads to.
func (c *Client) readSecret(ctx context.Context, namespace, name string, id Identity) (credentials.Credentials, error) {
	unread := func(err error) error {
		return fmt.Errorf("get Secret %s: %w", key(namespace, name), unusable(classify(err)))
	}
	if err := c.secrets.inFlight.Acquire(ctx, 1); err != nil {
		return credentials.Credentials{}, unread(err)
	}
	defer c.secrets.inFlight.Release(1)
	// Unlike Secrets().Get, this leaves the reply undecoded until its turn: many keys make a large map.
	reply := c.core.RESTClient().Get().UseProtobufAsDefault().Namespace(namespace).Resource("secrets").Name(name).Do(ctx)
	if err := reply.Error(); err != nil {
		return credentials.Credentials{}, unread(err)
	}

	turn := c.secrets.parseSmall
	if body, _ := reply.Raw(); len(body) > smallSecret { // its error was checked above
		turn = c.secrets.parseLarge
	}
	if err := turn.Acquire(ctx, 1); err != nil {
		return credentials.Credentials{}, unread(err)
	}
	defer turn.Release(1)
	var secret corev1.Secret
	if err := reply.Into(&secret); err != nil {
		return credentials.Credentials{}, unread(err)
	}
	return credentials.FromSecret(key(namespace, name), secret.Data, id.CloudName, id.Region, &c.defaultRoots)
}
