package capo

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lbhealth/lbhealth/pkg/credentials"
)

const (
	secretIdentity  = "Secret"
	clusterIdentity = "ClusterIdentity"
)

var identities = schema.GroupVersionResource{Group: infrastructureGroup, Version: "v1alpha1", Resource: "openstackclusteridentities"}

// Identity is an OpenStackCluster's identityRef. Clusters with equal identities
// resolve to the same credentials, or are refused alike.
type Identity struct {
	// Namespace is the OpenStackCluster's, on which access to a ClusterIdentity depends.
	Namespace string
	// Type is "Secret" or "ClusterIdentity".
	Type                    string
	Name, CloudName, Region string
}

// Credentials resolves a cluster's identity as CAPO does. It reads afresh each
// time, so that a rotated Secret or a withdrawn permission takes effect.
func (c *Client) Credentials(ctx context.Context, cluster Cluster) (credentials.Credentials, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	id := cluster.Identity
	namespace, name, err := c.secretOf(ctx, id)
	if err != nil {
		return credentials.Credentials{}, err
	}
	return c.readSecret(ctx, namespace, name, id)
}

func (c *Client) secretOf(ctx context.Context, id Identity) (namespace, name string, err error) {
	switch {
	case !validName(id.Name):
		return "", "", fmt.Errorf("identityRef.name %q is not a valid name", id.Name)
	case id.Type == secretIdentity:
		return id.Namespace, id.Name, nil
	case id.Type != clusterIdentity:
		return "", "", fmt.Errorf("identityRef.type %q is neither %s nor %s", id.Type, secretIdentity, clusterIdentity)
	}
	u, err := c.dynamic.Resource(identities).Get(ctx, id.Name, metav1.GetOptions{})
	if err != nil {
		return "", "", fmt.Errorf("get OpenStackClusterIdentity %s: %w", id.Name, unreadable(classify(err)))
	}
	namespace, name = get[string](u.Object, "spec", "secretRef", "namespace"), get[string](u.Object, "spec", "secretRef", "name")
	err = c.admit(ctx, get[map[string]any](u.Object, "spec", "namespaceSelector"), id.Namespace)
	if err == nil && (!validName(namespace) || !validName(name)) {
		err = errors.New("secretRef needs a valid namespace and name")
	}
	if err != nil {
		return "", "", fmt.Errorf("OpenStackClusterIdentity %s: %w", id.Name, err)
	}
	return namespace, name, nil
}

// admit returns nil only if the namespace may use an identity with this selector.
func (c *Client) admit(ctx context.Context, namespaceSelector map[string]any, namespace string) error {
	var typed metav1.LabelSelector
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(namespaceSelector, &typed); err != nil {
		return fmt.Errorf("namespaceSelector: %w", err)
	}
	selector, err := metav1.LabelSelectorAsSelector(&typed)
	if err != nil {
		return fmt.Errorf("namespaceSelector: %w", err)
	}
	if selector.Empty() {
		return nil
	}
	ns, err := c.core.Namespaces().Get(ctx, namespace, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("get Namespace %s: %w", namespace, unreadable(classify(err)))
	}
	if !selector.Matches(labels.Set(ns.Labels)) {
		return fmt.Errorf("its namespaceSelector does not allow namespace %s", namespace)
	}
	return nil
}

// unusable marks the API server's refusal to give us a Secret.
func unusable(err error) error {
	if errors.Is(err, ErrUnavailable) {
		return err
	}
	return credentials.Unusable(err)
}

// unreadable marks a refusal that is about our own rights. An identity that has been deleted is a denial.
func unreadable(err error) error {
	if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		return credentials.Unusable(err)
	}
	return err
}

// validName is checked first because client-go refuses a name such as "a/b"
// with an error that looks like a failure to reach the server.
func validName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }
