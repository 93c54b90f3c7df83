package health

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const (
	// gather is how long changes are left to add up. So no cluster gets more than one write in that time, whatever its servers do.
	gather = time.Second
	// writesPerSecond bounds all writes together, as when a cloud of thousands of clusters goes down.
	writesPerSecond = 30
	writers         = 4
)

// Publisher keeps an object for each cluster that it follows. Nothing waits for it, and
// without the CRD or the rights it only says so. A nil one does nothing.
type Publisher struct {
	client *Client
	log    *slog.Logger
	lease  Lease
	// stored holds the objects as the API server has them.
	stored cache.SharedIndexInformer
	queue  workqueue.TypedRateLimitingInterface[string]
	writes *rate.Limiter
	// followsAll is set once every cluster is followed, so that an object without one is left over.
	followsAll atomic.Bool
	// lastProblem keeps a lasting one from filling the log.
	lastProblem atomic.Value

	// lastWrites are those that mark objects as stopped. unanswered is set once one has timed out.
	lastWrites     sync.WaitGroup
	lastWriteSlots chan struct{}
	unanswered     atomic.Bool

	mu      sync.Mutex
	entries map[string]*Entry
}

// NewPublisher is for the clusters of a namespace, or with "" of all. It makes no request.
func NewPublisher(client *Client, namespace string, lease Lease, log *slog.Logger) *Publisher {
	p := &Publisher{
		client: client, log: log, lease: lease, entries: map[string]*Entry{}, writes: rate.NewLimiter(writesPerSecond, writesPerSecond),
		queue:          workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](gather, 2*time.Minute)),
		lastWriteSlots: make(chan struct{}, lastWriters),
	}
	p.stored = p.informer(namespace)
	return p
}

func (p *Publisher) informer(namespace string) cache.SharedIndexInformer {
	informer := cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			objects, version, err := p.client.list(ctx, namespace)
			list := &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: version}}
			for _, o := range objects {
				list.Items = append(list.Items, o)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return p.client.objects.Namespace(namespace).Watch(ctx, options)
		},
	}, &unstructured.Unstructured{}, 0, nil)
	// These three fail only on an informer that has started.
	_ = informer.SetTransform(func(obj any) (any, error) {
		if u, whole := obj.(*unstructured.Unstructured); whole {
			return parse(u), nil
		}
		return obj, nil
	})
	_ = informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, _ *cache.Reflector, err error) { p.complain(ctx, err) })
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: p.look, DeleteFunc: p.look,
		UpdateFunc: func(_, obj any) {
			// Another controller's write is not answered, or two that share a cluster would never rest.
			if lease := obj.(*Object).Status.Lease; lease == p.lease || lease == (Lease{}) {
				p.look(obj)
			}
		},
	})
	return informer
}

func (p *Publisher) look(obj any) {
	if key, err := cache.DeletionHandlingMetaNamespaceKeyFunc(obj); err == nil {
		p.queue.AddAfter(key, gather)
	}
}

// Run writes objects until ctx ends. After that, Entry.Stop makes each one's last write.
func (p *Publisher) Run(ctx context.Context, contained func(func())) {
	if p == nil {
		return
	}
	var running sync.WaitGroup
	defer running.Wait()
	defer p.queue.ShutDown()
	running.Go(func() { p.stored.RunWithContext(ctx) })
	if !cache.WaitForCacheSync(ctx.Done(), p.stored.HasSynced) {
		return
	}
	for range writers {
		running.Go(func() {
			for key, stopped := p.queue.Get(); !stopped && ctx.Err() == nil; key, stopped = p.queue.Get() {
				contained(func() { p.retrying(ctx, key) })
				p.queue.Done(key)
			}
		})
	}
	<-ctx.Done()
}

// FollowsAll says that Follow has been called for every cluster there is.
func (p *Publisher) FollowsAll() {
	if p == nil {
		return
	}
	p.followsAll.Store(true)
	for _, obj := range p.stored.GetStore().List() {
		p.look(obj)
	}
}

func (p *Publisher) retrying(ctx context.Context, key string) {
	err := p.publish(ctx, key)
	if err == nil {
		p.queue.Forget(key)
		return
	}
	// These two show only that our copy is behind.
	if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
		p.complain(ctx, err)
	}
	p.queue.AddRateLimited(key)
}

func (p *Publisher) complain(ctx context.Context, err error) {
	if problem := apierrors.ReasonForError(err); ctx.Err() != nil || p.lastProblem.Swap(problem) == problem {
		return
	}
	if apierrors.IsNotFound(err) {
		p.log.Info("the CRD " + resource.GroupResource().String() + " is not installed, so no status objects are written")
		return
	}
	p.log.Warn("cannot keep the status objects up to date; nothing else depends on them", "error", err)
}

// cached returns nil if the object does not exist, or has yet to be seen.
func (p *Publisher) cached(key string) *Object {
	item, _, _ := p.stored.GetStore().GetByKey(key) // an in-memory store cannot fail
	stored, _ := item.(*Object)
	return stored
}

// publish makes one object as it should be, if it is not.
func (p *Publisher) publish(ctx context.Context, key string) error {
	stored := p.cached(key)
	p.mu.Lock()
	entry := p.entries[key]
	p.mu.Unlock()
	if entry == nil {
		// Without a lease we cannot tell our objects from those of a controller for other clusters.
		if stored == nil || !p.followsAll.Load() || stored.Status.Lease != p.lease || p.lease == (Lease{}) {
			return nil
		}
		return p.send(ctx, func(ctx context.Context) error {
			unchanged := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &stored.ResourceVersion}}
			if err := p.client.objects.Namespace(stored.Namespace).Delete(ctx, stored.Name, unchanged); !apierrors.IsNotFound(err) {
				return err
			}
			return nil
		})
	}
	entry.recordWaiting(stored)
	wanted := entry.object(stored)
	if wanted == nil || stored != nil && sameJSON(wanted, stored) {
		return nil
	}
	return p.send(ctx, func(ctx context.Context) error { return p.write(ctx, wanted) })
}

func sameJSON(a, b *Object) bool {
	first, _ := json.Marshal(a) // it has no value that cannot be encoded
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}

func (p *Publisher) send(ctx context.Context, request func(context.Context) error) error {
	if err := p.writes.Wait(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return request(ctx)
}

func (p *Publisher) write(ctx context.Context, o *Object) error {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
	if err != nil {
		return err
	}
	u, objects := &unstructured.Unstructured{Object: content}, p.client.objects.Namespace(o.Namespace)
	u.SetGroupVersionKind(resource.GroupVersion().WithKind(kind))
	if o.ResourceVersion == "" {
		_, err = objects.Create(ctx, u, metav1.CreateOptions{})
	} else {
		_, err = objects.Update(ctx, u, metav1.UpdateOptions{})
	}
	return err
}
