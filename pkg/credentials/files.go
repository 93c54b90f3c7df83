package credentials

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/lbhealth/lbhealth/pkg/config/yamldoc"
)

// siteDirs end the search path. Tests empty it, to keep out the machine's own files.
var siteDirs = []string{"/etc/xdg/openstack", "/etc/openstack"}

func searchPath() []string {
	dirs := []string{"."}
	if dir, err := os.UserConfigDir(); err == nil {
		dirs = append(dirs, filepath.Join(dir, "openstack"))
	}
	if home, err := os.UserHomeDir(); err == nil {
		dirs = append(dirs, filepath.Join(home, ".config", "openstack"))
	}
	return append(dirs, siteDirs...)
}

// findFile returns the file that the variable names, or else the first with
// this stem on the search path. With neither, it returns an empty path.
func findFile(stem, variable string) (string, tree, error) {
	// The openstack client would move on to the search path, and so perhaps to another cloud.
	if path := os.Getenv(variable); path != "" {
		t, err := readTree(path)
		if err != nil {
			return "", nil, fmt.Errorf("%s: %w", variable, err)
		}
		return path, t, nil
	}
	for _, dir := range searchPath() {
		for _, suffix := range []string{".yaml", ".yml", ".json"} {
			path := filepath.Join(dir, stem+suffix)
			if _, err := os.Stat(path); err != nil {
				continue
			}
			if t, err := readTree(path); !errors.Is(err, fs.ErrPermission) {
				return path, t, err
			}
		}
	}
	return "", nil, nil
}

func readTree(path string) (tree, error) {
	data, err := yamldoc.ReadFile(path)
	if err != nil {
		return nil, err
	}
	t, err := parseTree(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

// readPEM reads the file that a key names, if it is set.
func readPEM(entry tree, key string) ([]byte, error) {
	path := entry.text(key)
	if path == "" {
		return nil, nil
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
		path = filepath.Join(home, rest)
	}
	if strings.Contains(path, "-----BEGIN") { // an error from opening it would print the key
		return nil, fmt.Errorf("%s must be the path of a PEM file, not its content", key)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	return data, nil
}
