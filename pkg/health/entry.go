package health

import (
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbhealth/lbhealth/pkg/incident"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/recovery"
)

const clusterNameLabel = "cluster.x-k8s.io/cluster-name"

// Entry is one cluster's place in a Publisher. It is safe for concurrent use, and a nil one does nothing.
type Entry struct {
	publisher       *Publisher
	namespace, name string
	key             string
	read            func() Reading

	mu         sync.Mutex
	recoveries []Recovery
	// waiting are the Events that came before the object.
	waiting []func(*corev1.ObjectReference)
}

// mostWaiting bounds those, as the object never comes without the CRD.
const mostWaiting = 10

// Follow starts keeping a cluster's object, in place of any earlier Entry. read is called from
// other goroutines. While it gives no state, the object is left as it is.
func (p *Publisher) Follow(namespace, name string, read func() Reading) *Entry {
	if p == nil {
		return nil
	}
	e := &Entry{publisher: p, namespace: namespace, name: name, key: namespace + "/" + name, read: read}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.entries[e.key] = e
	return e
}

// Changed says that the reading may have. It never blocks.
func (e *Entry) Changed() {
	if e != nil {
		e.publisher.queue.AddAfter(e.key, gather)
	}
}

// Recovered adds an outage that has ended.
func (e *Entry) Recovered(r recovery.Recovery) {
	if e == nil {
		return
	}
	ended := Recovery{Kind: r.Kind, EndedAt: metav1.NewTime(r.End), Seconds: math.Round(10*r.Duration().Seconds()) / 10}
	if r.Member != "" {
		now := e.read()
		ended.Machine = now.Snapshot.Pool.MachineName(lb.Member{Name: r.Member}, now.Cluster.Cluster)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.recoveries = latest(append(e.recoveries, ended))
	e.Changed()
}

// Refer calls record with a reference to the object, now or once that exists. `kubectl describe` finds an Event only by the object's UID.
func (e *Entry) Refer(record func(*corev1.ObjectReference)) {
	if e == nil {
		return
	}
	e.mu.Lock()
	e.waiting = append(e.waiting[max(0, len(e.waiting)-mostWaiting+1):], record)
	e.mu.Unlock()
	e.recordWaiting(e.publisher.cached(e.key))
}

func (e *Entry) recordWaiting(stored *Object) {
	if stored == nil {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, record := range e.waiting {
		record(&corev1.ObjectReference{APIVersion: resource.GroupVersion().String(), Kind: kind, Namespace: e.namespace, Name: e.name, UID: stored.UID})
	}
	e.waiting = nil
}

// Close has the object deleted, unless another Entry has taken this one's place.
func (e *Entry) Close() {
	if e == nil {
		return
	}
	p := e.publisher
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.entries[e.key] == e {
		delete(p.entries, e.key)
		e.Changed()
	}
}

// object returns what should replace the stored object, which may be nil. It returns nil if nothing should.
func (e *Entry) object(stored *Object) *Object {
	r := e.read()
	// A foreground deletion of the Cluster removes the object first, and would wait for a new one.
	if r.State == "" || stored == nil && r.Cluster.Deleting {
		return nil
	}
	o := &Object{ObjectMeta: metav1.ObjectMeta{Namespace: r.Cluster.Namespace, Name: r.Cluster.Name}}
	if stored != nil {
		*o = *stored
	}
	labels := map[string]string{}
	maps.Copy(labels, o.Labels)
	labels[clusterNameLabel] = r.Cluster.Name
	o.Labels, o.OwnerReferences = labels, []metav1.OwnerReference{r.Cluster.Owner}

	status := Describe(r)
	status.Lease, status.Incidents = e.publisher.lease, r.incidents(o.Status)
	e.mu.Lock()
	status.Recoveries = slices.Clone(e.recoveries)
	e.mu.Unlock()
	o.Status = status.following(o.Status, time.Now())
	return o
}

// incidents goes on from the stored ones, which an earlier process may have seen.
func (r Reading) incidents(stored Status) []incident.Incident {
	if r.Incidents == nil {
		return nil
	}
	if stored.LoadBalancer.ID != lb.Printable(r.Cluster.LoadBalancerID) {
		stored = Status{}
	}
	r.Incidents.Resume(time.Now(), stored.Incidents)
	return r.Incidents.List()
}
