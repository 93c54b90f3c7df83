package capo

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// misplacedSettings finds what may have been meant as one of our annotations.
func misplacedSettings(u *unstructured.Unstructured) (found []lb.Misplaced) {
	for kind, values := range map[string]map[string]string{"label": u.GetLabels(), "annotation": u.GetAnnotations()} {
		for name, value := range values {
			prefix, setting, _ := strings.Cut(name, "/")
			inPlace := kind == "annotation" && strings.HasPrefix(name, annotationPrefix)
			if !inPlace && slices.Contains(strings.Split(prefix, "."), "lbhealth") {
				found = append(found, lb.Misplaced{Place: kind + " " + name, Setting: setting, Value: value})
			}
		}
	}
	slices.SortFunc(found, func(a, b lb.Misplaced) int { return cmp.Compare(a.Place, b.Place) })
	return found
}
