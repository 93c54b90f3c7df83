// Command image builds lbhealth's container image, with nothing but Go. It runs from the top of the checkout:
//
//	image [FLAGS] archive   writes the image as an OCI archive, and with -push also pushes it
//	image [FLAGS] rootfs    writes the files in the image, for the Dockerfile
//	image [FLAGS] check     only checks the flags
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
}

// imageTag is also safe in a file's name, a label and a linker flag.
var imageTag = regexp.MustCompile(`^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$`)

func main() {
	log.SetFlags(0)
	var r release
	flag.StringVar(&r.version, "version", "dev", "the version of the command, and the image's tag")
	flag.StringVar(&r.revision, "revision", "", "the commit")
	epoch := flag.Int64("epoch", 0, "the commit's time, in seconds since 1970")
	flag.StringVar(&r.repository, "repository", "lbhealth", "the image's repository")
	flag.BoolVar(&r.push, "push", false, "push the image to its repository, with the credentials of docker login")
	flag.StringVar(&r.dist, "dist", "dist", "the folder to write to")
	archs := flag.String("archs", runtime.GOARCH, "the architectures, with spaces between several")
	flag.Parse()
	r.made = time.Unix(*epoch, 0).UTC()
	if err := r.run(flag.Arg(0), strings.Fields(*archs)); err != nil {
		log.Fatal("image: ", err)
	}
}

func (r *release) run(target string, archs []string) error {
	if !imageTag.MatchString(r.version) {
		return fmt.Errorf("VERSION %q cannot be an image's tag: use up to 63 letters, digits, dots, dashes and underscores", r.version)
	}
	if err := r.checkRepository(); err != nil {
		return err
	}
	if len(archs) == 0 {
		return errors.New("the image needs a Linux platform")
	}
	var files []file
	var err error
	switch target {
	case "archive":
		files, err = r.imageFiles(archs)
	case "rootfs":
		files, err = r.rootFiles(archs[0])
	case "check":
	default:
		err = fmt.Errorf("no target is named %q", target)
	}
	if err != nil {
		return err
	}
	return writeAll(r.dist, files, os.Stdout)
}
