package config

import (
	"bytes"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"
)

const examplePath = "../../deploy/config.example.yaml"

func readText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestExample(t *testing.T) {
	c := mustParse(t, readText(t, examplePath))
	if warnings := c.Warnings(); len(warnings) > 0 {
		t.Errorf("warnings: %q", warnings)
	}
	for _, provider := range []string{"amphora", "ovn"} {
		s := Selection{Provider: provider}
		if got, want := outcome(c, s), outcome(Default(), s); got != want {
			t.Errorf("%s: got %s, want the built-in %s", provider, got, want)
		}
	}
}

func TestExampleAndManualShowEveryKey(t *testing.T) {
	example, manual := readText(t, examplePath), readText(t, "../../docs/reference/configuration.md")
	for _, key := range slices.Concat(topKeys, sectionKeys, timingKeys, []string{keyModel}) {
		if !strings.Contains(example, key+":") || !strings.Contains(manual, "`"+key) {
			t.Errorf("the example or the manual lacks %s", key)
		}
	}
}

func TestSchemaAgreesWithParser(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile("../../deploy/config.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	validate := func(text string) error {
		data, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
		if err != nil {
			t.Fatal(err)
		}
		return schema.Validate(value)
	}
	for _, text := range slices.AppendSeq([]string{"", layered, readText(t, examplePath)}, maps.Values(goodFiles)) {
		if err := validate(text); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
	for text := range malformed {
		if validate(text) == nil {
			t.Errorf("the schema accepts %s", text)
		}
	}
	section, provider := schema.Properties["defaults"].Ref, schema.Properties["providers"].AdditionalProperties.(*jsonschema.Schema).Ref
	delete(provider.Properties, keyModel)
	for _, settings := range []*jsonschema.Schema{section, provider} {
		if diff := cmp.Diff(sectionKeys, slices.Sorted(maps.Keys(settings.Properties))); diff != "" {
			t.Errorf("keys of %s (-parser +schema):\n%s", settings.Location, diff)
		}
	}
}
