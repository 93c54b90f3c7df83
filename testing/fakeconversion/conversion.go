// Package fakeconversion is a stand-in for the conversion webhook of CAPO 0.15, with its trap: a write in
// v1beta1 saves the object in an annotation, and a read in v1beta1 lays that copy over the live one.
// It converts only the fields that lbhealth's tests set.
package fakeconversion

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/webhook"
)

type object = map[string]any

const annotation = "cluster.x-k8s.io/conversion-data"

// renamed holds each path of v1beta1 that v1beta2 spells otherwise.
var renamed = [][2][]string{
	{{"spec", "apiServerLoadBalancer"}, {"spec", "apiServer", "managedLoadBalancer"}},
	{{"status", "apiServerLoadBalancer"}, {"status", "apiServerManagedLoadBalancer"}},
}

// Upgrade takes a management cluster to CAPO 0.15's CRDs with its objects in place. The webhook runs until ctx ends.
func Upgrade(ctx context.Context, m *kube.Management) error {
	listener := httptest.NewUnstartedServer(http.HandlerFunc(serve))
	server, err := webhook.NewServer(listener.Listener.Addr().String())
	if err != nil {
		return err
	}
	listener.TLS = &tls.Config{Certificates: []tls.Certificate{server.Certificate}}
	listener.StartTLS()
	context.AfterFunc(ctx, listener.Close)

	// The webhook comes first, or a read in between would drop what v1beta2 spells otherwise.
	patch, _ := json.Marshal(object{"spec": object{"conversion": server.Conversion()}}) // strings always encode
	crds := m.Dynamic.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	if _, err := crds.Patch(ctx, "openstackclusters.infrastructure.cluster.x-k8s.io", types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return err
	}
	return m.Install(ctx, kube.CAPO015)
}

func serve(w http.ResponseWriter, r *http.Request) {
	var review struct {
		Request struct {
			UID, DesiredAPIVersion string
			Objects                []*unstructured.Unstructured
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	for _, u := range review.Request.Objects {
		if strings.HasSuffix(review.Request.DesiredAPIVersion, "/v1beta2") {
			toV1beta2(u)
		} else {
			toV1beta1(u)
		}
		u.SetAPIVersion(review.Request.DesiredAPIVersion)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(object{ // the API server reports a reply that is cut short
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview",
		"response": object{"uid": review.Request.UID, "result": object{"status": "Success"}, "convertedObjects": review.Request.Objects},
	})
}

func toV1beta2(u *unstructured.Unstructured) {
	saved, _ := json.Marshal(object{"spec": u.Object["spec"], "status": u.Object["status"]}) // it came as JSON
	_ = unstructured.SetNestedField(u.Object, string(saved), "metadata", "annotations", annotation)
	for _, paths := range renamed {
		move(u, paths[0], paths[1])
	}
}

func toV1beta1(u *unstructured.Unstructured) {
	for _, paths := range renamed {
		move(u, paths[1], paths[0])
	}
	unstructured.RemoveNestedField(u.Object, "spec", "apiServer")
	var saved object
	if json.Unmarshal([]byte(u.GetAnnotations()[annotation]), &saved) == nil {
		layOver(u.Object, saved)
		unstructured.RemoveNestedField(u.Object, "metadata", "annotations", annotation)
	}
}

func move(u *unstructured.Unstructured, from, to []string) {
	if value, found, _ := unstructured.NestedFieldNoCopy(u.Object, from...); found {
		unstructured.RemoveNestedField(u.Object, from...)
		_ = unstructured.SetNestedField(u.Object, value, to...) // the path crosses only maps
	}
}

// layOver does what decoding JSON into a struct that is filled already does.
func layOver(base, top object) {
	for name, value := range top {
		from, isObject := value.(object)
		into, wasObject := base[name].(object)
		switch {
		case isObject && wasObject:
			layOver(into, from)
		case value != nil:
			base[name] = value
		}
	}
}
