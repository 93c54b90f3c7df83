package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/route"
)

const (
	annotationPrefix  = "lbhealth/"
	annotationProfile = annotationPrefix + "profile"
	// annotationRetry is a request, and no setting.
	annotationRetry = annotationPrefix + "retry"
	// annotationEndpoint names the address at which lbhealth reaches a cluster's API endpoint.
	annotationEndpoint = annotationPrefix + "endpoint"
)

// annotatedNames are all that count under lbhealth/.
var annotatedNames = slices.Concat(annotationKeys, []string{"profile", "retry", "endpoint"})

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
		if name == annotationEndpoint {
			if endpoint, err := route.Parse(annotations[name]); err != nil {
				errs = append(errs, fmt.Errorf("%s%s: %w", originAnnotation, name, err))
			} else {
				settings = append(settings, &setting{key: key, origin: originAnnotation + name, set: func(p *lb.Policy) { p.Endpoint = endpoint }})
			}
			continue
		}
		if !slices.Contains(annotationKeys, key) {
			errs = append(errs, fmt.Errorf("%s%s: unknown key; %s", originAnnotation, clip(name), suggestAnnotation(key)))
			continue
		}
		set, err := keyNamed(key).read(&yaml.Node{Kind: yaml.ScalarNode, Value: annotations[name]})
		if err != nil {
			errs = append(errs, fmt.Errorf("%s%s: %w", originAnnotation, name, err))
			continue
		}
		settings = append(settings, &setting{key: key, origin: originAnnotation + name, set: set})
	}
	return settings, errors.Join(errs...)
}

// suggestAnnotation names the likely annotation, or else those that choose settings.
func suggestAnnotation(key string) string {
	if likely := nearest(key, annotatedNames); likely != "" {
		return "did you mean " + annotationPrefix + likely + "?"
	}
	var names []string
	for _, name := range annotationKeys {
		names = append(names, annotationPrefix+name)
	}
	return "use " + oneOf(append(names, annotationProfile))
}

// checkMisplaced reports each setting that stands where lbhealth does not read it, unless it is what holds anyway.
func checkMisplaced(s Selection, p lb.Policy) error {
	var errs []error
	for _, m := range s.Misplaced {
		if !slices.Contains(annotatedNames, m.Setting) {
			continue // people have labels of their own there, for selectors
		}
		inForce := s.Annotations[annotationPrefix+m.Setting]
		if slices.Contains(annotationKeys, m.Setting) {
			inForce = fmt.Sprint(keyNamed(m.Setting).show(p))
		}
		if fold(m.Value) != fold(inForce) {
			errs = append(errs, fmt.Errorf("%s is not read; remove it, and use the annotation %s%s", m.Place, annotationPrefix, m.Setting))
		}
	}
	return errors.Join(errs...)
}
