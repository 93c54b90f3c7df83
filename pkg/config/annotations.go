package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lbhealth/lbhealth/pkg/route"
)

const (
	annotationPrefix  = "lbhealth/"
	annotationProfile = annotationPrefix + "profile"
	// annotationRetry is a request, and no setting.
	annotationRetry = annotationPrefix + "retry"
	// AnnotationEndpoint names the address at which lbhealth reaches a cluster's API endpoint.
	AnnotationEndpoint = annotationPrefix + "endpoint"
)

// readAnnotations returns the layer that a cluster's annotations set.
func readAnnotations(annotations map[string]string) (layer, error) {
	var names []string
	for name := range annotations {
		if strings.HasPrefix(name, annotationPrefix) && name != annotationProfile && name != annotationRetry {
			names = append(names, name)
		}
	}
	slices.Sort(names)

	var settings layer
	var errs []error
	for _, name := range names {
		key := strings.TrimPrefix(name, annotationPrefix)
		if name == AnnotationEndpoint {
			if _, err := route.Parse(annotations[name]); err != nil {
				errs = append(errs, fmt.Errorf("%s%s: %w", originAnnotation, name, err))
			}
			continue
		}
		if key != keyMode && key != keyProbe {
			hint := "use lbhealth/mode, lbhealth/probe or lbhealth/profile"
			if likely := nearest(key, []string{keyMode, keyProbe, "profile", "retry", "endpoint"}); likely != "" {
				hint = "did you mean " + annotationPrefix + likely + "?"
			}
			errs = append(errs, fmt.Errorf("%s%s: unknown key; %s", originAnnotation, clip(name), hint))
			continue
		}
		set, err := readers[key](&yaml.Node{Kind: yaml.ScalarNode, Value: annotations[name]})
		if err != nil {
			errs = append(errs, fmt.Errorf("%s%s: %w", originAnnotation, name, err))
			continue
		}
		settings = append(settings, &setting{key: key, origin: originAnnotation + name, set: set})
	}
	return settings, errors.Join(errs...)
}
