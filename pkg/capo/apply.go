package capo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

var errNoMonitorBlock = errors.New("this version of CAPO has no monitor block")

// ApplyTiming sets all four timings in the spec, or with nil gives up those that
// lbhealth holds, and reads the result back. Orphaned timings count as lbhealth's,
// so the caller must know that they are.
//
// It never takes a field from another manager, and writes only to the very
// revision that cluster was read from, so it cannot bring back a deleted object
// or load balancer block. The error is ErrConflict in both cases.
func (c *Client) ApplyTiming(ctx context.Context, cluster Cluster, t *lb.Timing) (Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	w := specWriter{client: c, cluster: cluster}
	var err error
	switch {
	case cluster.Spec == nil:
		err = errNoMonitorBlock
	case t == nil:
		err = w.release(ctx)
	default:
		err = w.set(ctx, *t)
	}
	if err != nil {
		return cluster, fmt.Errorf("apply timings to OpenStackCluster %s: %w", cluster.Key(), err)
	}
	return w.cluster, nil
}

// specWriter makes a series of writes, each to the revision that the last one returned.
type specWriter struct {
	client  *Client
	cluster Cluster
}

func (w *specWriter) set(ctx context.Context, t lb.Timing) error {
	if spec := w.cluster.Spec; spec.Owner != "" && !w.cluster.Custody.Orphaned {
		return fmt.Errorf("%w: they are set by %s", ErrConflict, spec.Owner)
	}
	// Just after an upgrade to CAPO 0.15, the first apply can succeed and change nothing.
	for range 2 {
		if err := w.apply(ctx, &t); err != nil {
			return err
		}
		if w.cluster.Spec.Timing == t {
			return w.dropCopy(ctx)
		}
	}
	return fmt.Errorf("the API server accepted %s twice, and the spec still has %s", t, w.cluster.Spec.Timing)
}

func (w *specWriter) release(ctx context.Context) error {
	if !w.cluster.Custody.Orphaned {
		if err := w.apply(ctx, nil); err != nil {
			return err
		}
	}
	// After an upgrade to CAPO 0.15, a release leaves the numbers in place, with no manager.
	if w.cluster.Custody.Orphaned {
		if err := w.remove(ctx, dialects[w.cluster.version()].monitor(), conversionPath); err != nil {
			return err
		}
	}
	if spec := w.cluster.Spec; spec.Ours || w.cluster.Custody.Orphaned {
		return fmt.Errorf("the API server accepted their removal, and the spec still has %s", spec.Timing)
	}
	return w.dropCopy(ctx)
}

// apply is a server-side apply. The copy goes first, or the server's own conversions would lay it over the result.
func (w *specWriter) apply(ctx context.Context, t *lb.Timing) error {
	if err := w.dropCopy(ctx); err != nil {
		return err
	}
	u := w.cluster.manifest(w.cluster.version(), t)
	u.SetUID(w.cluster.Object.UID)
	u.SetResourceVersion(w.cluster.Object.ResourceVersion)
	// Force can only overrule the placeholder manager, as this revision has no other.
	return w.took(w.resource().Apply(ctx, u.GetName(), u, metav1.ApplyOptions{FieldManager: fieldManager, Force: w.cluster.Custody.Orphaned}))
}

var conversionPath = []string{"metadata", "annotations", conversionAnnotation}

// dropCopy removes the conversion's copy if that has timings. The next write in v1beta1 saves a new one.
func (w *specWriter) dropCopy(ctx context.Context) error {
	if !w.cluster.Custody.Copied {
		return nil
	}
	return w.remove(ctx, conversionPath)
}

// remove deletes fields in one merge patch, which makes us the manager of nothing.
func (w *specWriter) remove(ctx context.Context, paths ...[]string) error {
	patch := &unstructured.Unstructured{}
	patch.SetResourceVersion(w.cluster.Object.ResourceVersion)
	for _, path := range paths {
		_ = unstructured.SetNestedField(patch.Object, nil, path...) // it crosses only maps
	}
	body, _ := json.Marshal(patch.Object) // strings and nulls always encode
	return w.took(w.resource().Patch(ctx, w.cluster.Object.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: fieldManager}))
}

func (w *specWriter) resource() dynamic.ResourceInterface {
	return w.client.dynamic.Resource(resources[openStackClusters].WithVersion(w.cluster.version())).Namespace(w.cluster.Object.Namespace)
}

// took notes the result of a write, which is the object as stored.
func (w *specWriter) took(stored *unstructured.Unstructured, err error) error {
	switch {
	case apierrors.IsConflict(err):
		return fmt.Errorf("%w: %w", ErrConflict, err)
	case err != nil:
		return classify(err)
	}
	own := parseOpenStackCluster(stored, true).own
	w.cluster.Object, w.cluster.Spec, w.cluster.Custody = own.Object, own.Spec, own.Custody
	return nil
}
