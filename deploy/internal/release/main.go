// Command release builds what lbhealth ships, with nothing but Go. The Makefile runs it from the top of the checkout:
//
//	release [FLAGS] image|chart|dist|all|rootfs
//
// The same source, Go release and flags give the same bytes.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"strings"
	"time"
)

// release is one version's build.
type release struct {
	version, revision string
	// made is the time that every file gets.
	made time.Time
	// repository is where the image is to be pulled from, and push says to put it there.
	repository string
	push       bool
	dist       string

	binaries map[platform][]byte
}

type platform struct{ os, arch string }

func (p platform) String() string { return p.os + "_" + p.arch }

// imageTag is also safe in a file's name, a label and a linker flag.
var imageTag = regexp.MustCompile(`^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$`)

func main() {
	log.SetFlags(0)
	r := release{binaries: map[platform][]byte{}}
	flag.StringVar(&r.version, "version", "dev", "the version of everything")
	flag.StringVar(&r.revision, "revision", "", "the commit")
	epoch := flag.Int64("epoch", 0, "the commit's time, in seconds since 1970")
	flag.StringVar(&r.repository, "repository", "lbhealth", "the image's repository")
	flag.BoolVar(&r.push, "push", false, "push the image to its repository, with the credentials of docker login")
	flag.StringVar(&r.dist, "dist", "dist", "the folder to write to")
	platforms := flag.String("platforms", runtime.GOOS+"/"+runtime.GOARCH, "OS/ARCH, with spaces between several")
	flag.Parse()
	r.made = time.Unix(*epoch, 0).UTC()
	if err := r.run(flag.Arg(0), strings.Fields(*platforms)); err != nil {
		log.Fatal("release: ", err)
	}
}

func (r *release) run(target string, platformNames []string) error {
	if !imageTag.MatchString(r.version) {
		return fmt.Errorf("VERSION %q cannot be an image's tag: use up to 63 letters, digits, dots, dashes and underscores", r.version)
	}
	if err := r.checkRepository(); err != nil {
		return err
	}
	var platforms []platform
	for _, name := range platformNames {
		system, arch, _ := strings.Cut(name, "/")
		platforms = append(platforms, platform{system, arch})
	}
	if len(platforms) == 0 {
		return errors.New("no platform is given")
	}
	if target == "chart" || target == "all" {
		if _, err := r.chartVersion(); err != nil {
			return err
		}
	}
	var files []file
	var err error
	switch target {
	case "rootfs":
		files, err = r.rootFiles(platforms[0].arch)
	case "image":
		files, err = r.imageFiles([]string{platforms[0].arch})
	case "chart":
		files, err = r.chartFiles()
	case "dist":
		files, err = r.archiveFiles(platforms[:1])
	case "all":
		files, err = r.everything(platforms)
	default:
		err = fmt.Errorf("no target is named %q", target)
	}
	if err != nil {
		return err
	}
	return writeAll(r.dist, files, os.Stdout)
}

// everything builds the image last, so that nothing is pushed unless all else has been built.
func (r *release) everything(platforms []platform) ([]file, error) {
	var linux []string
	for _, p := range platforms {
		if p.os == "linux" {
			linux = append(linux, p.arch)
		}
	}
	var all []file
	for _, build := range []func() ([]file, error){
		func() ([]file, error) { return r.archiveFiles(platforms) },
		r.chartFiles,
		r.sbomFiles,
		func() ([]file, error) { return r.imageFiles(linux) },
	} {
		files, err := build()
		if err != nil {
			return nil, err
		}
		all = append(all, files...)
	}
	return append(all, checksums(all)), nil
}
