package capo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/lbhealth/lbhealth/pkg/credentials"
)

const (
	requestTimeout = 30 * time.Second
	// pageSize bounds how many whole objects are in memory at once.
	pageSize = 200
)

var (
	// ErrUnavailable marks an error after which nothing is known: the Kubernetes
	// API server gave no answer, as opposed to an unwelcome one.
	ErrUnavailable = errors.New("the Kubernetes API server is unavailable")
	// ErrConflict marks a write refused because the object has changed or another manager owns the field.
	ErrConflict = errors.New("conflict")
	// ErrGone marks a cluster that no longer exists or has left lbhealth's scope.
	ErrGone = errors.New("gone, or no longer has a load balancer that CAPO manages")
)

// Filter narrows the clusters. Its zero value selects all.
type Filter struct {
	Namespace string
	// Selector matches the labels of the OpenStackCluster.
	Selector string
	// ClusterSelector matches those of its Cluster.
	ClusterSelector string
	// WatchFilter is the value of the OpenStackCluster's label cluster.x-k8s.io/watch-filter.
	WatchFilter string
	// Name is the Cluster's name.
	Name string
}

// A query is a Filter as the API server takes it, for each kind.
type query struct {
	namespace      string
	labels, fields [kinds]string
}

func (f Filter) query() (query, error) {
	q := query{namespace: f.Namespace}
	if f.Namespace != "" && len(validation.IsDNS1123Label(f.Namespace)) > 0 {
		return query{}, fmt.Errorf("%q is not a valid namespace", f.Namespace)
	}
	selector, err := labels.Parse(f.Selector)
	if err != nil {
		return query{}, fmt.Errorf("selector %q: %w", f.Selector, err)
	}
	if f.WatchFilter != "" {
		watched, err := labels.ValidatedSelectorFromSet(labels.Set{watchFilterLabel: f.WatchFilter})
		if err != nil {
			return query{}, fmt.Errorf("watch filter %q: %w", f.WatchFilter, err)
		}
		requirements, _ := watched.Requirements()
		selector = selector.Add(requirements...)
	}
	q.labels[openStackClusters] = selector.String()
	if selector, err = labels.Parse(f.ClusterSelector); err != nil {
		return query{}, fmt.Errorf("cluster selector %q: %w", f.ClusterSelector, err)
	}
	q.labels[clusters] = selector.String()
	q.labels[machines] = controlPlaneLabel
	if f.Name != "" {
		// Cluster API keeps the name in a label, so it must be fit for one.
		if problems := validation.IsValidLabelValue(f.Name); len(problems) > 0 {
			return query{}, fmt.Errorf("%q is not a valid cluster name", f.Name)
		}
		q.fields[clusters], q.fields[bindings] = named(f.Name), named(f.Name)
		q.labels[machineDeployments] = clusterNameLabel + "=" + f.Name
		q.labels[machines] += "," + clusterNameLabel + "=" + f.Name
	}
	return q, nil
}

func named(name string) string { return fields.OneTermEqualSelector("metadata.name", name).String() }

// Client talks to a management cluster. It is safe for concurrent use.
type Client struct {
	dynamic      dynamic.Interface
	core         corev1client.CoreV1Interface
	defaultRoots credentials.Roots
	secrets      secretSlots
	// layout is the last one discovered.
	layout       atomic.Pointer[layout]
	recheckEvery time.Duration
}

// NewClient makes no request. defaultCA is what CAPO gets as --ca-certs: the
// PEM roots for clouds whose Secret has none.
func NewClient(cfg *rest.Config, defaultCA []byte) (*Client, error) {
	cfg = rest.CopyConfig(cfg)
	if cfg.QPS == 0 {
		// client-go's default of five requests a second would queue a drain behind
		// a fleet's Secret reads. The server's priority and fairness protects it.
		cfg.QPS = -1
	}
	httpClient, err := rest.HTTPClientFor(cfg)
	if err != nil {
		return nil, fmt.Errorf("configure the Kubernetes client: %w", err)
	}
	c := &Client{defaultRoots: credentials.OperatorRoots(defaultCA), secrets: newSecretSlots(), recheckEvery: 15 * time.Second}
	if c.dynamic, err = dynamic.NewForConfigAndClient(cfg, httpClient); err == nil {
		c.core, err = corev1client.NewForConfigAndClient(cfg, httpClient)
	}
	if err != nil {
		return nil, fmt.Errorf("configure the Kubernetes client: %w", err)
	}
	return c, nil
}

// List reads the clusters once, sorted by namespace and name.
func (c *Client) List(ctx context.Context, f Filter) ([]Cluster, error) {
	q, err := f.query()
	if err != nil {
		return nil, err
	}
	l, err := c.discover(ctx)
	if err != nil {
		return nil, err
	}
	found, err := c.read(ctx, l, q)
	slices.SortFunc(found, func(a, b Cluster) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Object.Name, b.Object.Name))
	})
	return found, err
}

// Get reads a cluster again, past every cache of objects. The error is ErrGone
// where Watch would report nil.
func (c *Client) Get(ctx context.Context, cluster Cluster) (Cluster, error) {
	q, err := Filter{Namespace: cluster.Namespace, Name: cluster.Name}.query()
	if err != nil {
		return Cluster{}, err
	}
	q.fields[openStackClusters] = named(cluster.Object.Name)
	if c.layout.Load() == nil {
		if _, err := c.discover(ctx); err != nil {
			return Cluster{}, err
		}
	}
	found, err := c.read(ctx, *c.layout.Load(), q)
	if err != nil {
		return Cluster{}, err
	}
	if len(found) == 0 {
		return Cluster{}, fmt.Errorf("OpenStackCluster %s: %w", cluster.Key(), ErrGone)
	}
	return found[0], nil
}

func (c *Client) read(ctx context.Context, l layout, q query) ([]Cluster, error) {
	s, err := c.load(ctx, l, q)
	if err != nil {
		return nil, err
	}
	var found []Cluster
	for _, k := range s[openStackClusters].ListKeys() {
		if cluster := s.join(k); cluster != nil {
			found = append(found, *cluster)
		}
	}
	return found, nil
}

func (c *Client) load(ctx context.Context, l layout, q query) (s stores, err error) {
	for k := range kinds {
		if s[k] = newStore(l.versions[k] != ""); !s[k].readable() {
			continue
		}
		switch err := c.fill(ctx, s, l, k, q); {
		case err == nil:
		case k.onlyInforms() && ctx.Err() == nil:
			s[k] = newStore(false)
		default:
			return s, err
		}
	}
	return s, nil
}

// fill lists one kind, after those that refer to it.
func (c *Client) fill(ctx context.Context, s stores, l layout, k kind, q query) error {
	selectors := []string{q.fields[k]}
	// Spare a namespace's worth of large objects when only one cluster is wanted.
	if oneCluster := q.fields[clusters] != ""; oneCluster && k == controlPlanes {
		selectors = namedByKey(s[clusters].ListIndexFuncValues(byParent))
	} else if oneCluster && k == configTemplates {
		selectors = namedByKey(s[machineDeployments].ListIndexFuncValues(byTemplate))
	}
	for _, selector := range selectors {
		q.fields[k] = selector
		list, err := c.list(ctx, l, k, q)
		if err != nil {
			return err
		}
		for _, item := range list.Items {
			if err := s[k].Add(item); err != nil {
				return err
			}
		}
	}
	return nil
}

func namedByKey(keys []string) (selectors []string) {
	for _, k := range keys {
		_, name, _ := strings.Cut(k, "/")
		selectors = append(selectors, named(name))
	}
	return selectors
}

func (c *Client) resource(l layout, k kind, q query) dynamic.ResourceInterface {
	return c.dynamic.Resource(resources[k].WithVersion(l.versions[k])).Namespace(q.namespace)
}

// list returns records, parsing each page before it asks for the next. An
// informer's own list would hold the whole fleet in full before its transform ran.
func (c *Client) list(ctx context.Context, l layout, k kind, q query) (*internalversion.List, error) {
	// Unlike pager.New, this does not fall back to one whole list when its pages expire.
	pages := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		page, err := c.resource(l, k, q).List(ctx, options)
		if err != nil {
			return nil, err
		}
		records := &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: page.GetResourceVersion(), Continue: page.GetContinue()}}
		for i := range page.Items {
			records.Items = append(records.Items, l.parse(k, &page.Items[i]))
		}
		return records, nil
	}}
	list, _, err := pages.List(ctx, metav1.ListOptions{LabelSelector: q.labels[k], FieldSelector: q.fields[k]})
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", resources[k], classify(err))
	}
	return list.(*internalversion.List), nil
}

// classify marks the error of a request with ErrUnavailable unless it is the server's verdict.
func classify(err error) error {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		if code := status.Status().Code; code < http.StatusInternalServerError && code != http.StatusTooManyRequests {
			return err
		}
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}
