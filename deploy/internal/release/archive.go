package main

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
)

// binary builds the command for a platform, once.
func (r *release) binary(p platform) ([]byte, error) {
	if built := r.binaries[p]; built != nil {
		return built, nil
	}
	dir, err := os.MkdirTemp("", "lbhealth-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	out := filepath.Join(dir, "lbhealth")
	// Without git's details, a checkout and the Dockerfile's copy of it give the same binary.
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags", "-s -w -X main.version="+r.version, "-o", out, "./cmd/lbhealth")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch), os.Stderr
	if err := build.Run(); err != nil {
		return nil, fmt.Errorf("build for %s: %w", p, err)
	}
	r.binaries[p], err = os.ReadFile(out)
	return r.binaries[p], err
}

// archiveFiles returns an archive for each platform: the command, also under kubectl's names for a plugin, the manual and the manifests.
func (r *release) archiveFiles(platforms []platform) (archives []file, err error) {
	readme, err := os.ReadFile("README.md")
	if err != nil {
		return nil, err
	}
	changelog, err := os.ReadFile("CHANGELOG.md")
	if err != nil {
		return nil, err
	}
	docs, err := readTree("docs", "docs", ".*")
	if err != nil {
		return nil, err
	}
	deploy, err := r.deployFiles()
	if err != nil {
		return nil, err
	}
	for _, p := range platforms {
		binary, err := r.binary(p)
		if err != nil {
			return nil, err
		}
		files := slices.Concat(docs, deploy, []file{
			{name: "README.md", mode: plain, content: readme},
			{name: "CHANGELOG.md", mode: plain, content: changelog},
			{name: "lbhealth", mode: executable, content: binary},
			{name: "kubectl-lbhealth", mode: executable, linkTo: "lbhealth"},
			{name: "kubectl_complete-lbhealth", mode: executable, linkTo: "lbhealth"},
		})
		name := fmt.Sprintf("lbhealth_%s_%s", r.version, p)
		for i := range files {
			files[i].name = path.Join(name, files[i].name)
		}
		archive, err := r.compressed(name+".tar.gz", files, true)
		if err != nil {
			return nil, err
		}
		archives = append(archives, archive)
	}
	return archives, nil
}

func (r *release) compressed(name string, files []file, withFolders bool) (file, error) {
	content, err := tarOf(files, r.made, withFolders)
	if err == nil {
		content, err = gzipped(content)
	}
	return file{name: name, mode: plain, content: content}, err
}
