package released

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func readYAML(t *testing.T, path string, into any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(readFile(t, path)), into); err != nil {
		t.Fatalf("%s: %v", path, err)
	}
}

// schema is the structure in a JSON Schema or an OpenAPI one.
type schema struct {
	Type       any
	Ref        string `json:"$ref"`
	Enum       []any
	Required   []string
	Properties map[string]schema
	Items      *schema
	// Definitions are those of the chart's own. The config's are in $defs, and have their own fixtures.
	Definitions map[string]schema
}

// describe gives a line for this field, and for each one inside it.
func (s schema) describe(root schema, path string, required bool) []string {
	if name, found := strings.CutPrefix(s.Ref, "#/definitions/"); found {
		s = root.Definitions[name]
	}
	var traits []string
	if s.Type != nil {
		traits = append(traits, fmt.Sprint(s.Type))
	}
	if required {
		traits = append(traits, "required")
	}
	if s.Enum != nil {
		var values []string
		for _, value := range s.Enum {
			values = append(values, asJSON(value))
		}
		traits = append(traits, "one of "+strings.Join(slices.Sorted(slices.Values(values)), " "))
	}
	facts := []string{strings.TrimSpace(path + ": " + strings.Join(traits, ", "))}
	for name, property := range s.Properties {
		facts = append(facts, property.describe(root, path+"."+name, slices.Contains(s.Required, name))...)
	}
	if s.Items != nil {
		facts = append(facts, s.Items.describe(root, path+"[]", false)...)
	}
	return facts
}

func asJSON(value any) string {
	text, _ := json.Marshal(value) // it was read from JSON
	return string(text)
}

func TestCRD(t *testing.T) {
	var crd struct {
		Spec struct {
			Group, Scope string
			Names        struct {
				Kind, Singular, Plural string
				ShortNames, Categories []string
			}
			Versions []struct {
				Name                     string
				Served, Storage          bool
				Subresources             map[string]any
				Schema                   struct{ OpenAPIV3Schema schema }
				AdditionalPrinterColumns []struct {
					Name, Type, JSONPath string
					Priority             int
				}
			}
		}
	}
	readYAML(t, "../../deploy/chart/files/crd.yaml", &crd)
	facts := []string{"group: " + crd.Spec.Group, "scope: " + crd.Spec.Scope, fmt.Sprintf("names: %+v", crd.Spec.Names)}
	for _, v := range crd.Spec.Versions {
		facts = append(facts, fmt.Sprintf("%s is served: %t, stored: %t, with subresources: %s", v.Name, v.Served, v.Storage, asJSON(v.Subresources)))
		for i, column := range v.AdditionalPrinterColumns {
			facts = append(facts, fmt.Sprintf("%s column %d: %+v", v.Name, i+1, column))
		}
		root := v.Schema.OpenAPIV3Schema
		facts = append(facts, root.describe(root, v.Name, false)...)
	}
	compareWithGolden(t, "crd", facts)
}

func TestChartValues(t *testing.T) {
	var allowed schema
	var defaults map[string]any
	readYAML(t, "../../deploy/chart/values.schema.json", &allowed)
	readYAML(t, "../../deploy/chart/values.yaml", &defaults)
	compareWithGolden(t, "chart", append(allowed.describe(allowed, "values", false), describeDefaults("values", defaults)...))
}

func describeDefaults(path string, value any) (facts []string) {
	mapping, _ := value.(map[string]any)
	if len(mapping) == 0 {
		return []string{path + " = " + asJSON(value)}
	}
	for key, inner := range mapping {
		facts = append(facts, describeDefaults(path+"."+key, inner)...)
	}
	return facts
}
