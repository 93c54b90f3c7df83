package main

import (
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// rootFiles are all that the image holds. The Dockerfile copies them too.
func (r *release) rootFiles(arch string) ([]file, error) {
	binary, err := r.binary(arch)
	return []file{
		{name: "lbhealth", mode: executable, content: binary},
		{name: "etc/ssl/certs/ca-certificates.crt", mode: plain, content: caRoots()},
	}, err
}

// binary builds the command with the flags of .goreleaser.yaml, so that the image and the archives hold the same one.
func (r *release) binary(arch string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "lbhealth-binary-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	out := filepath.Join(dir, "lbhealth")
	// Without git's details, a checkout and the Dockerfile's copy of it give the same binary.
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags", "-s -w -X main.version="+r.version, "-o", out, "./cmd/lbhealth")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch), os.Stderr
	if err := build.Run(); err != nil {
		return nil, fmt.Errorf("build for linux/%s: %w", arch, err)
	}
	return os.ReadFile(out)
}

// caRoots are Mozilla's, at the version in go.mod. They serve clouds whose Secret names no CA.
func caRoots() (roots []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil { // a PEM file cannot say that a root is trusted only in part
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}
