package released

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"text/template"

	"sigs.k8s.io/yaml"

	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// objects say what a management cluster has for one load balancer. They fill in testdata/management.yaml.tmpl.
type objects struct {
	LoadBalancer *simcloud.LoadBalancer
	// The annotations are the inside of a YAML mapping.
	ClusterAnnotations, OpenStackClusterAnnotations string
	// TimingsManager, if set, has applied the timings 5/4/2/2 to the OpenStackCluster.
	TimingsManager string
	// Controller adds a status object, and the lease of a running controller.
	Controller bool
	// Incidents gives that object two: one with every field, and one with few.
	Incidents bool
}

// kubeconfig starts a stand-in for a management cluster that can only be read, and returns the flag that leads to it.
func (w *world) kubeconfig(o objects) string {
	var text bytes.Buffer
	var replies map[string]any
	err := template.Must(template.ParseFiles("testdata/management.yaml.tmpl")).Execute(&text, struct {
		objects
		CloudsYAML string
	}{o, base64.StdEncoding.EncodeToString(w.cloudsYAML)})
	if err == nil {
		err = yaml.Unmarshal(text.Bytes(), &replies)
	}
	if err != nil {
		w.t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		found := replies[path.Base(r.URL.Path)]
		if found == nil || r.Method != http.MethodGet {
			http.NotFound(reply, r)
			return
		}
		reply.Header().Set("Content-Type", "application/json")
		fmt.Fprint(reply, asJSON(found))
	}))
	w.t.Cleanup(server.Close)
	return "--kubeconfig=" + w.file(strings.ReplaceAll(`
clusters: [{name: sim, cluster: {server: "URL"}}]
contexts: [{name: sim, context: {cluster: sim}}]
current-context: sim`, "URL", server.URL))
}
