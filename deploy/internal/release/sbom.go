package main

import (
	"bytes"
	"debug/buildinfo"
	"encoding/json"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"time"
)

const rootsModule = "golang.org/x/crypto/x509roots/fallback"

// component is CycloneDX's.
type component struct {
	Type    string `json:"type"`
	Name    string `json:"name"`
	Version string `json:"version"`
	PURL    string `json:"purl"`
}

func goComponent(kind, module, version string) component {
	return component{kind, module, version, "pkg:golang/" + module + "@" + strings.ReplaceAll(version, "+", "%2B")}
}

// sbomFiles lists what is linked into any of the binaries built so far, and the source of the image's CA roots.
func (r *release) sbomFiles() ([]file, error) {
	var main component
	components := map[string]component{}
	for _, binary := range r.binaries {
		info, err := buildinfo.Read(bytes.NewReader(binary))
		if err != nil {
			return nil, err
		}
		main = goComponent("application", info.Main.Path, r.version)
		components["stdlib"] = goComponent("library", "stdlib", strings.TrimPrefix(info.GoVersion, "go"))
		for _, module := range info.Deps {
			components[module.Path] = goComponent("library", module.Path, module.Version)
		}
	}
	own, _ := debug.ReadBuildInfo() // a program that is built in a module has it
	for _, module := range own.Deps {
		if module.Path == rootsModule {
			components[module.Path] = goComponent("data", module.Path, module.Version)
		}
	}
	var listed []component
	for _, name := range slices.Sorted(maps.Keys(components)) {
		listed = append(listed, components[name])
	}
	content, err := json.MarshalIndent(map[string]any{
		"bomFormat": "CycloneDX", "specVersion": "1.6", "version": 1, "components": listed,
		"metadata": map[string]any{"timestamp": r.made.Format(time.RFC3339), "component": main},
	}, "", "  ")
	return []file{{name: "lbhealth_" + r.version + ".cdx.json", mode: plain, content: append(content, '\n')}}, err
}
