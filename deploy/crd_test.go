package deploy_test

import (
	"testing"

	"golang.org/x/tools/go/packages"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-tools/pkg/crd"
	"sigs.k8s.io/controller-tools/pkg/loader"
	"sigs.k8s.io/controller-tools/pkg/markers"
	"sigs.k8s.io/yaml"
)

// This calls controller-gen as a library. Its command would make v1alpha1 stricter than it was released,
// by the rules of the types that pkg/health borrows from other packages.
func TestGeneratedCRD(t *testing.T) {
	roots, err := loader.LoadRoots("../pkg/health")
	if err != nil {
		t.Fatal(err)
	}
	health := roots[0]
	generator, registry := crd.Generator{}, &markers.Registry{}
	if err := generator.RegisterMarkers(registry); err != nil {
		t.Fatal(err)
	}
	parser := &crd.Parser{
		Collector:           &markers.Collector{Registry: registry},
		Checker:             &loader.TypeChecker{NodeFilters: []loader.NodeFilter{generator.CheckFilter()}},
		AllowDangerousTypes: true, // float64
	}
	crd.AddKnownTypes(parser)
	parser.NeedPackage(health)
	kind := schema.GroupKind{Group: parser.GroupVersions[health].Group, Kind: "LoadBalancerHealth"}
	loosenBorrowedTypes(parser, health)
	parser.NeedCRDFor(kind, nil)
	// As in the command, type errors are expected: only what the schema needs is checked.
	if loader.PrintErrors(roots, packages.TypeError) {
		t.Fatal("controller-gen cannot read pkg/health")
	}

	made := parser.CustomResourceDefinitions[kind]
	crd.FixTopLevelMetadata(made)
	made.Spec.Names.ListKind, made.Spec.Versions[0].Subresources = "", nil // both only spell out a default
	text, err := yaml.Marshal(map[string]any{"apiVersion": made.APIVersion, "kind": made.Kind, "metadata": made.ObjectMeta, "spec": made.Spec})
	if err != nil {
		t.Fatal(err)
	}
	keepFresh(t, "chart/files/crd.yaml", append([]byte("# Generated from pkg/health/object.go by make generate. Do not edit.\n"), text...))
}

// loosenBorrowedTypes makes the fields of other packages' types optional, and drops their comments, which are not written for users.
func loosenBorrowedTypes(parser *crd.Parser, health *loader.Package) {
	for _, imported := range health.Imports() {
		parser.NeedPackage(imported)
	}
	for name, borrowed := range parser.Types {
		if name.Package == health {
			continue
		}
		borrowed.Doc = ""
		for i := range borrowed.Fields {
			field := &borrowed.Fields[i]
			field.Doc, field.Markers = "", markers.MarkerValues{"optional": {struct{}{}}}
			if field.Name == "" && field.Tag == "" {
				field.Tag = `json:",inline"` // encoding/json needs no tag to embed a struct, but controller-gen does
			}
		}
	}
	// metav1.Condition would require a reason, a message and a time, and limit each text.
	parser.Schemata[crd.TypeIdent{Package: crd.FindMetav1([]*loader.Package{health}), Name: "Condition"}] = apiextensions.JSONSchemaProps{
		Type:     "object",
		Required: []string{"status", "type"},
		Properties: map[string]apiextensions.JSONSchemaProps{
			"type":               {Type: "string"},
			"status":             {Type: "string", Enum: []apiextensions.JSON{{Raw: []byte(`"True"`)}, {Raw: []byte(`"False"`)}, {Raw: []byte(`"Unknown"`)}}},
			"reason":             {Type: "string"},
			"message":            {Type: "string"},
			"observedGeneration": {Type: "integer"},
			"lastTransitionTime": {Type: "string", Format: "date-time"},
		},
	}
}
