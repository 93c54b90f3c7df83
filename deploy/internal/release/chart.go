package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var semanticVersion = regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)

// chartVersion is the version without its v, as Helm wants it.
func (r *release) chartVersion() (string, error) {
	version := strings.TrimPrefix(r.version, "v")
	if !semanticVersion.MatchString(version) {
		return "", fmt.Errorf("VERSION %q cannot be a chart's: Helm needs one such as v1.2.3 or v1.2.3-rc.1", r.version)
	}
	return version, nil
}

// A stamp replaces the value of each line of a file that has this key.
type stamp struct{ file, key, value string }

// deployFiles returns what the folder deploy has for users, with this release's version and image in it.
func (r *release) deployFiles() ([]file, error) {
	files, err := readTree("deploy", "deploy", ".*", "*_test.go", "*_test.yaml", "testdata", "internal", "generate")
	if err != nil {
		return nil, err
	}
	stamps := []stamp{
		{"deploy/chart/Chart.yaml", "appVersion", r.version},
		{"deploy/chart/values.yaml", "repository", r.repository},
		{"deploy/install.yaml", "app.kubernetes.io/version", r.version},
		{"deploy/install.yaml", "image", r.repository + ":" + r.version},
	}
	// An archive may have a version that no chart can. Its chart then keeps the source's.
	if version, err := r.chartVersion(); err == nil {
		stamps = append(stamps, stamp{"deploy/chart/Chart.yaml", "version", version})
	}
	for _, s := range stamps {
		if !s.applyTo(files) {
			return nil, fmt.Errorf("%s has no key %s", s.file, s.key)
		}
	}
	return files, nil
}

func (s stamp) applyTo(files []file) bool {
	line := regexp.MustCompile(`(?m)^( *` + regexp.QuoteMeta(s.key) + `:) .*$`)
	for i, f := range files {
		if f.name == s.file && line.Match(f.content) {
			files[i].content = line.ReplaceAll(f.content, []byte("$1 "+strconv.Quote(s.value)))
			return true
		}
	}
	return false
}

// chartFiles returns the packaged chart, and install.yaml.
func (r *release) chartFiles() ([]file, error) {
	version, err := r.chartVersion()
	if err != nil {
		return nil, err
	}
	deploy, err := r.deployFiles()
	if err != nil {
		return nil, err
	}
	var chart []file
	var install file
	for _, f := range deploy {
		if name, inChart := strings.CutPrefix(f.name, "deploy/chart/"); inChart {
			f.name = "lbhealth/" + name
			chart = append(chart, f)
		} else if f.name == "deploy/install.yaml" {
			install = file{name: "install.yaml", mode: plain, content: f.content}
		}
	}
	packaged, err := r.compressed("lbhealth-"+version+".tgz", chart, false)
	return []file{packaged, install}, err
}
