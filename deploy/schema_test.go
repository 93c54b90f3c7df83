package deploy_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"testing"
)

var update = flag.Bool("update", false, "write the generated files")

// keepFresh fails unless a generated file has this text. With -update it writes the file first.
func keepFresh(t *testing.T, path string, text []byte) {
	t.Helper()
	var err error
	if *update {
		err = os.WriteFile(path, text, 0o644)
	}
	if stored, _ := os.ReadFile(path); err != nil || !bytes.Equal(stored, text) {
		t.Errorf("%s is stale (%v); run make generate", path, err)
	}
}

func readSchema(t *testing.T, path string) (schema map[string]any) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &schema)
	}
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

// Helm follows no reference to another file, so the config's schema is copied in.
func TestGeneratedValuesSchemaEmbedsTheConfigs(t *testing.T) {
	const path = "chart/values.schema.json"
	values, config := readSchema(t, path), readSchema(t, "config.schema.json")
	values["$defs"] = config["$defs"]
	for _, key := range []string{"$defs", "$schema", "$comment"} {
		delete(config, key)
	}
	values["properties"].(map[string]any)["config"] = config
	text, err := json.MarshalIndent(values, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	keepFresh(t, path, append(text, '\n'))
}
