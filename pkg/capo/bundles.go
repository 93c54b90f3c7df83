package capo

import (
	"fmt"
	"sync"

	"github.com/lbhealth/lbhealth/pkg/credentials"
)

const (
	// A bundle up to this size, which holds any private CA, costs less than its cluster does.
	smallBundle = 16 << 10
	// maxBundles is the total for one namespace: about 150 logins that each carry all the public roots.
	maxBundles = 32 << 20
)

// bundleLedger bounds the memory that a namespace's CA bundles take. Each
// distinct login keeps its own copy for as long as a cluster uses it.
type bundleLedger struct {
	mu sync.Mutex
	// byCluster holds the large bundles, by the OpenStackCluster's key.
	byCluster map[string]heldBundle
}

type heldBundle struct {
	namespace string
	// login is the fingerprint of the credentials. Clusters that share it share one copy.
	login string
	size  int
}

// hold records the bundle that a cluster uses from now on, unless its namespace has no room for it.
func (l *bundleLedger) hold(cluster Cluster, creds credentials.Credentials) error {
	if len(creds.CACert) <= smallBundle {
		l.release(cluster.Key())
		return nil
	}
	wanted := heldBundle{cluster.Namespace, creds.Fingerprint(), len(creds.CACert)}
	l.mu.Lock()
	defer l.mu.Unlock()
	total, counted := wanted.size, map[string]bool{wanted.login: true}
	for key, held := range l.byCluster {
		if held.namespace == wanted.namespace && key != cluster.Key() && !counted[held.login] {
			counted[held.login] = true
			total += held.size
		}
	}
	if total > maxBundles {
		return credentials.Unusable(fmt.Errorf("%s: the cacert bundles of namespace %s take more than %d MiB together; keep only the cloud's own CA in them",
			creds.Source, wanted.namespace, maxBundles>>20))
	}
	if l.byCluster == nil {
		l.byCluster = map[string]heldBundle{}
	}
	l.byCluster[cluster.Key()] = wanted
	return nil
}

func (l *bundleLedger) release(clusterKey string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.byCluster, clusterKey)
}
