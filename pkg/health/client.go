package health

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unique"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	requestTimeout = 30 * time.Second
	// pageSize bounds how many unparsed objects are in memory at once.
	pageSize = 200
)

// Client reads the objects, and the leases that say whether they are true.
type Client struct {
	objects dynamic.NamespaceableResourceInterface
	leases  coordination.LeasesGetter
}

// NewClient makes no request.
func NewClient(cfg *rest.Config) (*Client, error) {
	objects, err := dynamic.NewForConfig(cfg)
	if err != nil {
		return nil, err
	}
	leases, err := coordination.NewForConfig(cfg)
	return &Client{objects: objects.Resource(resource), leases: leases}, err
}

// List returns the objects of a namespace, or with "" of all. There are none without the CRD, or without the right to list them.
func (c *Client) List(ctx context.Context, namespace string) ([]*Object, error) {
	objects, _, err := c.list(ctx, namespace)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil, nil
	}
	return objects, err
}

// list parses each page before it asks for the next.
func (c *Client) list(ctx context.Context, namespace string) (objects []*Object, resourceVersion string, err error) {
	// Unlike pager.New, this does not fall back to one whole list when its pages expire.
	pages := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		page, err := c.objects.Namespace(namespace).List(ctx, options)
		if err != nil {
			return nil, err
		}
		parsed := &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: page.GetResourceVersion(), Continue: page.GetContinue()}}
		for i := range page.Items {
			parsed.Items = append(parsed.Items, parse(&page.Items[i]))
		}
		return parsed, nil
	}}
	all, _, err := pages.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, "", fmt.Errorf("list %s: %w", resource.GroupResource(), err)
	}
	list := all.(*internalversion.List)
	for _, item := range list.Items {
		objects = append(objects, item.(*Object))
	}
	return objects, list.ResourceVersion, nil
}

// parse trusts no text, as anyone with the right may have written it. A status that
// does not fit its type is left empty: readers do not trust it, and the controller writes it anew.
func parse(u *unstructured.Unstructured) *Object {
	o := &Object{ObjectMeta: metav1.ObjectMeta{
		Namespace: u.GetNamespace(), Name: u.GetName(), UID: u.GetUID(), ResourceVersion: u.GetResourceVersion(), OwnerReferences: u.GetOwnerReferences(),
		Labels: u.GetLabels(), Annotations: u.GetAnnotations(), Finalizers: u.GetFinalizers(),
	}}
	status, _ := printable("", u.Object["status"]).(map[string]any)
	if runtime.DefaultUnstructuredConverter.FromUnstructured(status, &o.Status) != nil {
		o.Status = Status{}
	}
	return o
}

// printable makes every string in the value of a field safe for a terminal, in place.
func printable(field string, value any) any {
	switch v := value.(type) {
	case string:
		if field != "specYAML" {
			return unique.Make(lb.Printable(v)).Value() // most of the text is the same in every object of a fleet
		}
		lines := strings.Split(v, "\n")
		for i, line := range lines {
			lines[i] = lb.Printable(line)
		}
		return strings.Join(lines, "\n")
	case []any:
		for i := range v {
			v[i] = printable(field, v[i])
		}
	case map[string]any:
		for name := range v {
			v[name] = printable(name, v[name])
		}
	}
	return value
}

// Guarded is the check that a controller holds this lease now. Only then are its objects to be trusted.
func (c *Client) Guarded(ctx context.Context, name Lease) gate.Result {
	warn := func(format string, args ...any) gate.Result {
		return gate.Result{Name: gate.Guarded, Status: gate.Warn, Message: lb.Printable(fmt.Sprintf(format, args...))}
	}
	if name == (Lease{}) {
		return warn("the controller was started without --leader-elect, so nothing shows whether it still runs")
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	lease, err := c.leases.Leases(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return warn("no controller guards the cluster: its lease %s is gone", name)
	case err != nil:
		return warn("cannot tell whether a controller guards the cluster: %v", err)
	}
	spec := lease.Spec
	if spec.HolderIdentity == nil || *spec.HolderIdentity == "" || spec.RenewTime == nil || spec.LeaseDurationSeconds == nil {
		return warn("no controller guards the cluster: nobody holds the lease %s", name)
	}
	if time.Since(spec.RenewTime.Time) > time.Duration(*spec.LeaseDurationSeconds)*time.Second {
		return warn("no controller guards the cluster: the lease %s was last renewed at %s", name, spec.RenewTime.UTC().Format(time.RFC3339))
	}
	return gate.Result{Name: gate.Guarded, Status: gate.Pass, Message: "a controller holds the lease " + name.String()}
}
