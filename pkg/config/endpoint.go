package config

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lbhealth/lbhealth/pkg/route"
)

// endpointPattern reads HOST or HOST:PORT with {name}, and perhaps {namespace}, in it.
func endpointPattern(n *yaml.Node) (string, error) {
	if n.Kind == yaml.MappingNode {
		return "", errors.New("must be in quotes, as YAML takes braces for a mapping")
	}
	pattern, err := scalar(n)
	if err != nil {
		return "", err
	}
	if _, err := route.Parse(fillIn(pattern, "namespace", "name")); err != nil {
		return "", fmt.Errorf("%w, in which {name} and {namespace} stand for the Cluster's", err)
	}
	if !strings.Contains(pattern, "{name}") {
		return "", errors.New("needs {name} in it, or every cluster would be judged by one address; for one cluster, use the annotation " + annotationEndpoint)
	}
	return pattern, nil
}

func fillIn(pattern, namespace, name string) string {
	return strings.NewReplacer("{namespace}", namespace, "{name}", name).Replace(pattern)
}

// endpointFor returns the address that a pattern gives the selected cluster. Without Kubernetes there is none.
func endpointFor(pattern string, s Selection) string {
	if pattern == "" || s.Namespace == "" && strings.Contains(pattern, "{") {
		return ""
	}
	endpoint, _ := route.Parse(fillIn(pattern, s.Namespace, s.Name)) // a name in Kubernetes is fit for a host's
	return endpoint
}
