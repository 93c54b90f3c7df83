package capo

import (
	"context"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// retryDiscovery is the pause between attempts while nothing is watched yet.
const retryDiscovery = 2 * time.Second

// Watch reports clusters until ctx ends, and then returns nil; only a bad
// filter is an error. It waits for missing CRDs and follows their upgrades.
//
// changed gets the namespace/name of an OpenStackCluster and its Cluster, or
// nil once that is gone or out of scope. It is called only for a difference,
// from one goroutine, and must not block. synced is called once, from the same
// goroutine, after every cluster that existed at the start has been reported.
func (c *Client) Watch(ctx context.Context, f Filter, log *slog.Logger, changed func(key string, c *Cluster), synced func()) error {
	q, err := f.query()
	if err != nil {
		return err
	}
	w := &watcher{client: c, query: q, log: log, queue: workqueue.NewTyped[string]()}
	w.running.Go(func() { w.report(ctx, changed, sync.OnceFunc(synced)) })
	w.followCRDs(ctx)
	w.queue.ShutDown()
	w.running.Wait()
	return nil
}

type watcher struct {
	client *Client
	query  query
	log    *slog.Logger
	// queue holds the keys to join again, and allKeys.
	queue *workqueue.Typed[string]
	// current is nil until a generation has synced.
	current atomic.Pointer[generation]
	running sync.WaitGroup
}

// allKeys is queued when a generation takes over.
const allKeys = ""

// A generation is the set of informers for one layout.
type generation struct {
	layout layout
	stores stores
	synced chan struct{}
	stop   context.CancelFunc
}

// followCRDs starts a generation for each new layout. The old one serves until
// the new has synced, so that no cluster seems gone in between.
func (w *watcher) followCRDs(ctx context.Context) {
	var (
		newest      *generation
		syncing     <-chan struct{}
		lastProblem string
	)
	for {
		wait := w.client.recheckEvery
		switch l, err := w.client.discover(ctx); {
		case ctx.Err() != nil:
			return
		case err != nil:
			if err.Error() != lastProblem {
				w.log.Warn("waiting for the CRDs of Cluster API and CAPO", "error", err)
			}
			lastProblem = err.Error()
			if newest == nil {
				wait = min(wait, retryDiscovery)
			}
		case newest == nil || l != newest.layout:
			if syncing != nil {
				newest.stop()
			}
			newest = w.start(ctx, l)
			syncing = newest.synced
			fallthrough
		default:
			lastProblem = ""
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		case <-syncing:
			syncing = nil
			if old := w.current.Swap(newest); old != nil {
				old.stop()
			}
			w.queue.Add(allKeys)
		}
	}
}

func (w *watcher) start(ctx context.Context, l layout) *generation {
	w.log.Info("watching clusters", "openStackCluster", l.versions[openStackClusters], "monitorBlock", l.hasMonitor,
		"cluster", l.versions[clusters], "kubeadmControlPlane", l.versions[controlPlanes], "machine", l.versions[machines])
	ctx, stop := context.WithCancel(ctx)
	g := &generation{layout: l, synced: make(chan struct{}), stop: stop}
	enqueue := func(objects ...any) {
		// Before that, allKeys covers whatever happens.
		if w.current.Load() != g {
			return
		}
		for _, obj := range objects {
			for _, k := range g.stores.affected(obj) {
				w.queue.Add(k)
			}
		}
	}
	var hasSynced []cache.InformerSynced
	for k := range kinds {
		if l.versions[k] == "" {
			g.stores[k] = newStore(false)
			continue
		}
		var failed atomic.Bool
		informer := w.informer(l, k, &failed)
		g.stores[k] = store{informer.GetIndexer(), informer.HasSynced}
		// This fails only on an informer that has stopped.
		_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc:    func(obj any) { enqueue(obj) },
			UpdateFunc: func(old, obj any) { enqueue(old, obj) },
			DeleteFunc: func(obj any) { enqueue(obj) },
		})
		hasSynced = append(hasSynced, func() bool { return informer.HasSynced() || k.onlyInforms() && failed.Load() })
		w.running.Go(func() { informer.RunWithContext(ctx) })
		// A kind that was not waited for may become readable later, and have no object to announce that.
		w.running.Go(func() {
			if cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) && w.current.Load() == g {
				w.queue.Add(allKeys)
			}
		})
	}
	w.running.Go(func() {
		if cache.WaitForCacheSync(ctx.Done(), hasSynced...) {
			close(g.synced)
		}
	})
	return g
}

func (w *watcher) informer(l layout, k kind, failed *atomic.Bool) cache.SharedIndexInformer {
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			return w.client.list(ctx, l, k, w.query)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector, options.FieldSelector = w.query.labels[k], w.query.fields[k]
			return w.client.resource(l, k, w.query).Watch(ctx, options)
		},
	}
	informer := cache.NewSharedIndexInformerWithOptions(source, &unstructured.Unstructured{},
		cache.SharedIndexInformerOptions{Indexers: indexers(), ObjectDescription: resources[k].String()})
	// These two fail only on an informer that has started.
	_ = informer.SetTransform(func(obj any) (any, error) {
		if u, whole := obj.(*unstructured.Unstructured); whole {
			return l.parse(k, u), nil
		}
		return obj, nil
	})
	_ = informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, _ *cache.Reflector, err error) {
		if failed.Store(true); ctx.Err() == nil {
			w.log.Warn("watch failed; retrying", "resource", resources[k].String(), "error", err)
		}
	})
	return informer
}

// report joins each queued key and passes on what differs.
func (w *watcher) report(ctx context.Context, changed func(string, *Cluster), synced func()) {
	reported := map[string]*Cluster{}
	for {
		k, shutDown := w.queue.Get()
		if shutDown || ctx.Err() != nil {
			return
		}
		s := w.current.Load().stores
		rejoin := func(k string) {
			cluster := s.join(k)
			if reflect.DeepEqual(cluster, reported[k]) {
				return
			}
			if cluster == nil {
				delete(reported, k)
			} else {
				// A copy, in case the receiver writes to its own.
				reported[k] = new(*cluster)
			}
			changed(k, cluster)
		}
		if k == allKeys {
			for k := range reported {
				rejoin(k)
			}
			for _, k := range s[openStackClusters].ListKeys() {
				rejoin(k)
			}
			synced()
		} else {
			rejoin(k)
		}
		w.queue.Done(k)
	}
}
