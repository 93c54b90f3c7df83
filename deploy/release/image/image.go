package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const source = "https://github.com/lbhealth/lbhealth"

// config has to agree with the Dockerfile.
func (r *release) config(arch string) *v1.ConfigFile {
	return &v1.ConfigFile{
		OS: "linux", Architecture: arch, Created: v1.Time{Time: r.made}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User: "65532:65532", Entrypoint: []string{"/lbhealth"}, Cmd: []string{"run"},
			Labels: map[string]string{
				"org.opencontainers.image.title":       "lbhealth",
				"org.opencontainers.image.description": "Tunes and guards the Octavia health monitors in front of Kubernetes API servers",
				"org.opencontainers.image.source":      source,
				"org.opencontainers.image.version":     r.version,
				"org.opencontainers.image.revision":    r.revision,
				"org.opencontainers.image.created":     r.made.Format(time.RFC3339),
			},
		},
	}
}

func (r *release) image(arch string) (v1.Image, error) {
	files, err := r.rootFiles(arch)
	if err != nil {
		return nil, err
	}
	root, err := tarOf(files, r.made)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(root)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), r.config(arch))
	if err != nil {
		return nil, err
	}
	return mutate.Append(base, mutate.Addendum{Layer: layer, History: v1.History{Created: v1.Time{Time: r.made}, CreatedBy: "make image"}})
}

// artifact is an image, or an index of one for each architecture.
type artifact interface {
	mutate.Appendable
	remote.Taggable
}

func (r *release) artifact(archs []string) (artifact, error) {
	if len(archs) == 1 {
		return r.image(archs[0])
	}
	var index v1.ImageIndex = empty.Index
	for _, arch := range archs {
		image, err := r.image(arch)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
	}
	return index, nil
}

// imageFiles returns the OCI archive, and after a push a file that names the image by its digest.
func (r *release) imageFiles(archs []string) ([]file, error) {
	built, err := r.artifact(archs)
	if err != nil {
		return nil, err
	}
	archive := file{name: "lbhealth-image_" + r.version + ".tar", mode: plain}
	if archive.content, err = r.ociArchive(built); err != nil || !r.push {
		return []file{archive}, err
	}
	pushed, err := r.pushed(built)
	return []file{archive, {name: "pushed.txt", mode: plain, content: []byte(pushed + "\n")}}, err
}

func (r *release) ociArchive(built artifact) ([]byte, error) {
	dir, err := os.MkdirTemp("", "lbhealth-image-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	names := map[string]string{"org.opencontainers.image.ref.name": r.version, "io.containerd.image.name": r.repository + ":" + r.version}
	index := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: built, Descriptor: v1.Descriptor{Annotations: names}})
	if _, err := layout.Write(dir, index); err != nil {
		return nil, err
	}
	files, err := readTree(dir)
	if err != nil {
		return nil, err
	}
	return tarOf(files, r.made)
}

// checkRepository keeps a repository that names no registry from being pushed to a public one.
func (r *release) checkRepository() error {
	var options []name.Option
	if r.push {
		options = append(options, name.WithDefaultRegistry(""))
	}
	repository, err := name.NewRepository(r.repository, options...)
	if err != nil || r.push && repository.RegistryStr() == "" {
		return fmt.Errorf("%q is no repository; give REGISTRY/NAME in lower case, with no scheme or tag", r.repository)
	}
	return nil
}

func (r *release) pushed(built artifact) (string, error) {
	tag, err := name.NewTag(r.repository + ":" + r.version)
	if err != nil {
		return "", err
	}
	if err := remote.Push(tag, built, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return "", fmt.Errorf("push %s: %w", tag, err)
	}
	digest, err := built.Digest()
	return r.repository + "@" + digest.String(), err
}
