//go:build e2e

package deploy_test

import (
	"crypto/x509"
	"debug/buildinfo"
	"debug/elf"
	"encoding/json"
	"flag"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	appsv1 "k8s.io/api/apps/v1"
)

var whole = flag.Bool("whole", false, "build the release for every platform, and check manifests against other projects' CRDs")

const version = "v9.8.7"

func makeIn(t *testing.T, target string, variables ...string) (dist string) {
	t.Helper()
	dist = t.TempDir()
	run(t, "make", slices.Concat([]string{"-C", "..", target, "VERSION=" + version, "DIST=" + dist}, variables)...)
	return dist
}

func TestRelease(t *testing.T) {
	t.Parallel()
	platforms := []string{"linux/" + runtime.GOARCH}
	if *whole {
		platforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64"}
	}
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	repository := server.Listener.Addr().String() + "/team/lbhealth"
	dist := makeIn(t, "release", "PUSH="+repository, "PLATFORMS="+strings.Join(platforms, " "))
	image := filepath.Join(dist, "lbhealth-image_"+version+".tar")

	t.Run("has checksums, and is reproducible", func(t *testing.T) {
		checked := run(t, "sh", "-c", `cd "$0" && sha256sum --check checksums.txt`, dist)
		same(t, "files", strings.Count(checked, ": OK"), len(platforms)+len([]string{"image", "chart", "install.yaml", "agent.yaml", "SBOM", "pushed.txt"}))
		again := makeIn(t, "release", "IMAGE="+repository, "PLATFORMS="+strings.Join(platforms, " "))
		same(t, "checksums", read(t, filepath.Join(again, "checksums.txt")), run(t, "grep", "-v", "pushed.txt", filepath.Join(dist, "checksums.txt")))
	})
	t.Run("the registry has the archive's image", func(t *testing.T) {
		pushed := strings.TrimSpace(read(t, filepath.Join(dist, "pushed.txt")))
		same(t, "manifest", run(t, "skopeo", "inspect", "--raw", "--tls-verify=false", "docker://"+pushed), run(t, "skopeo", "inspect", "--raw", "oci-archive:"+image))
	})
	sbom := read(t, filepath.Join(dist, "lbhealth_"+version+".cdx.json"))
	same(t, "the SBOM is JSON", json.Valid([]byte(sbom)), true)
	same(t, "the SBOM has the CA roots", strings.Contains(sbom, "pkg:golang/golang.org/x/crypto/x509roots/fallback@"), true)
	for _, platform := range platforms {
		t.Run(platform, func(t *testing.T) {
			system, arch, _ := strings.Cut(platform, "/")
			name, dir := "lbhealth_"+version+"_"+system+"_"+arch, t.TempDir()
			run(t, "tar", "-xzf", filepath.Join(dist, name+".tar.gz"), "-C", dir)
			unpacked := filepath.Join(dir, name)
			checkBinary(t, filepath.Join(unpacked, "lbhealth"), system, arch, sbom)
			run(t, "ls", filepath.Join(unpacked, "README.md"), filepath.Join(unpacked, "docs/install.md"))
			same(t, "developers' files", run(t, "find", unpacked, "-name", "*.go", "-o", "-name", "*_test.*", "-o", "-name", "release"), "")
			same(t, "its install.yaml", read(t, filepath.Join(unpacked, "deploy/install.yaml")), read(t, filepath.Join(dist, "install.yaml")))
			if system == "linux" {
				run(t, "cmp", filepath.Join(unpacked, "lbhealth"), filepath.Join(unpackImage(t, image, arch), "lbhealth"))
			}
			if platform == runtime.GOOS+"/"+runtime.GOARCH {
				checkPlugin(t, unpacked)
			}
		})
	}
	t.Run("the chart and install.yaml name the image", func(t *testing.T) {
		chart := filepath.Join(dist, "lbhealth-9.8.7.tgz")
		run(t, "helm", "lint", "--strict", chart)
		installed := parse(t, read(t, filepath.Join(dist, "install.yaml")))
		delete(installed, "Namespace /lbhealth-system")
		same(t, "objects", installed, parse(t, run(t, "helm", "template", "lbhealth", chart, "--namespace", "lbhealth-system")))
		same(t, "image", get[appsv1.Deployment](t, installed, "Deployment lbhealth-system/lbhealth").Spec.Template.Spec.Containers[0].Image, repository+":"+version)
		same(t, "the agent's", matches(`image: "(.*)"`, read(t, filepath.Join(dist, "agent.yaml"))), []string{repository + ":" + version})
	})
	t.Run("the Dockerfile gives the same image", func(t *testing.T) { checkDockerfile(t, image) })
}

func checkBinary(t *testing.T, path, system, arch, sbom string) {
	t.Helper()
	info, err := buildinfo.ReadFile(path)
	must(t, err)
	for _, setting := range []string{"GOOS=" + system, "GOARCH=" + arch} {
		same(t, setting, strings.Contains(info.String(), setting), true)
	}
	for _, module := range info.Deps {
		same(t, module.Path+" is in the SBOM", strings.Contains(sbom, "pkg:golang/"+module.Path+"@"), true)
	}
	if system != "linux" {
		return
	}
	executable, err := elf.Open(path)
	must(t, err)
	defer executable.Close()
	if slices.ContainsFunc(executable.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC }) {
		t.Error("the binary is linked dynamically, and would not start in an empty image")
	}
}

func checkPlugin(t *testing.T, dir string) {
	t.Helper()
	for args, want := range map[string]string{
		"lbhealth version":         "lbhealth " + version,
		"lbhealth plan --help":     "kubectl lbhealth plan [CLUSTER...]",
		"__complete lbhealth rest": "restore",
	} {
		if got := run(t, "env", "PATH="+dir+":"+os.Getenv("PATH"), "sh", "-c", "kubectl "+args); !strings.Contains(got, want) {
			t.Errorf("kubectl %s does not say %q:\n%s", args, want, got)
		}
	}
}

// unpackImage returns the root of an OCI archive's image, as tools that are not ours see it.
func unpackImage(t *testing.T, archive, arch string) string {
	t.Helper()
	dir := t.TempDir()
	run(t, "skopeo", "--insecure-policy", "--override-arch", arch, "copy", "oci-archive:"+archive, "oci:"+dir+"/layout:it")
	run(t, "umoci", "unpack", "--image", dir+"/layout:it", dir+"/bundle")
	return dir + "/bundle/rootfs"
}

// checkDockerfile needs no container engine: it runs the build stage's command on a copy of what that stage would have.
func checkDockerfile(t *testing.T, image string) {
	t.Helper()
	dockerfile, dir := read(t, "../Dockerfile"), t.TempDir()
	var copied []string
	for _, sources := range matches(`(?m)^COPY ([^-].*) \S+$`, dockerfile) {
		copied = append(copied, strings.Fields(sources)...)
	}
	run(t, "sh", slices.Concat([]string{"-c", `cd .. && cp -R --parents "$@" "$0"`, dir}, copied)...)
	same(t, "what .dockerignore lets through", matches(`(?m)^!(.*)`, read(t, "../.dockerignore")), copied)
	same(t, "Go release", matches(`golang:(\S+)`, dockerfile), matches(`(?m)^go (\d+\.\d+)`, read(t, "../go.mod")))
	run(t, "env", "VERSION="+version, "TARGETARCH="+runtime.GOARCH, "sh", "-c", `cd "$0" && `+matches(`(?m)^RUN (.*go run .*)$`, dockerfile)[0], dir)
	root := unpackImage(t, image, runtime.GOARCH)
	run(t, "diff", "--recursive", root, filepath.Join(dir, matches(`COPY --from=build /src/(\S+) /\n`, dockerfile)[0]))
	same(t, "it has CA roots", x509.NewCertPool().AppendCertsFromPEM([]byte(read(t, root+"/etc/ssl/certs/ca-certificates.crt"))), true)

	var inspected struct {
		Config struct {
			User            string
			Entrypoint, Cmd json.RawMessage
			Labels          map[string]string
		}
	}
	must(t, json.Unmarshal([]byte(run(t, "skopeo", "inspect", "--config", "--raw", "oci-archive:"+image)), &inspected))
	config := inspected.Config
	same(t, "settings", matches(`(?m)^(?:USER|ENTRYPOINT|CMD) (.*)`, dockerfile), []string{config.User, string(config.Entrypoint), string(config.Cmd)})
	labels := map[string]string{}
	for _, label := range matches(`(?m)^LABEL (.*)"$`, dockerfile) {
		key, value, _ := strings.Cut(label, `="`)
		labels[key] = os.Expand(value, func(arg string) string { return config.Labels["org.opencontainers.image."+strings.ToLower(arg)] })
	}
	same(t, "labels", labels, config.Labels)
	same(t, "version", config.Labels["org.opencontainers.image.version"], version)
}

func TestTheReleaseWorkflowUsesTheTestedTools(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"kubernetes-helm", "goreleaser", "syft"} {
		pin := ` ` + tool + `=([\d.]+)`
		tested := matches(pin, read(t, "../testing/install-tools"))
		if used := matches(pin, read(t, "../.github/workflows/release.yaml")); len(used) == 0 || !slices.Equal(used, tested) {
			t.Errorf("the workflow installs %s %v, and the tests use %v", tool, used, tested)
		}
	}
}

func TestABadReleaseVariableWritesNothing(t *testing.T) {
	t.Parallel()
	for variable, mention := range map[string]string{
		"VERSION=nightly": "Helm needs", "VERSION=v1.0.0+1": "image's tag", "PUSH=lbhealth": "REGISTRY/NAME", "IMAGE=https://registry.example/a:b": "no scheme or tag",
	} {
		dist := filepath.Join(t.TempDir(), "dist")
		out, err := exec.CommandContext(t.Context(), "make", "-C", "..", "release", "DIST="+dist, variable).CombinedOutput()
		if _, absent := os.Stat(dist); err == nil || absent == nil || !strings.Contains(string(out), mention) {
			t.Errorf("%s: %v, with %s", variable, err, out)
		}
	}
}
