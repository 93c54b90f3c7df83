package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/lbhealth/lbhealth/testing/binary"
)

// importProfiler is the one file by which the profiled lbhealth differs from the real one.
const importProfiler = `package main

import _ "github.com/lbhealth/lbhealth/testing/bench/fleet/profiler"
`

// buildProfiled builds lbhealth with a profiler into dir, and returns its path. An overlay leaves the checkout as it is.
func buildProfiled(ctx context.Context, dir string) (string, error) {
	root, err := binary.Root()
	if err != nil {
		return "", err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	scratch, err := os.MkdirTemp("", "lbhealth-overlay")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	source, overlay, path := filepath.Join(scratch, "profiler.go"), filepath.Join(scratch, "overlay.json"), filepath.Join(dir, "lbhealth")
	text, err := json.Marshal(map[string]any{"Replace": map[string]string{filepath.Join(root, "cmd", "lbhealth", "profiler.go"): source}})
	if err != nil {
		return "", err
	}
	if err := errors.Join(os.WriteFile(source, []byte(importProfiler), 0o600), os.WriteFile(overlay, text, 0o600)); err != nil {
		return "", err
	}
	build := exec.CommandContext(ctx, "go", "build", "-overlay", overlay, "-o", path, "./cmd/lbhealth")
	build.Dir = root
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build lbhealth with a profiler: %w\n%s", err, out)
	}
	return path, nil
}

// saveProfiles comes after the rest, so that profiling costs its figures nothing. The CPU's takes in one scrape.
func (b *bench) saveProfiles(ctx context.Context) error {
	for _, profile := range []struct{ name, request string }{
		{"cpu", fmt.Sprintf("profile?seconds=%.0f", scrapeEvery.Seconds())}, {"heap", "heap?gc=1"}, {"goroutine", "goroutine"},
	} {
		path := filepath.Join(b.profileDir, fmt.Sprintf("%s-%d.pprof", profile.name, b.Clusters))
		if err := download(ctx, "http://"+b.controller.profilerAddress+"/debug/pprof/"+profile.request, path); err != nil {
			return err
		}
		log.Printf("wrote %s", path)
	}
	return nil
}

func download(ctx context.Context, url, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", url, response.Status)
	}
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}
