package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"
)

const (
	plain      fs.FileMode = 0o644
	executable fs.FileMode = 0o755
)

// file is held in memory, so that a build that fails leaves nothing behind.
type file struct {
	name    string
	mode    fs.FileMode
	content []byte
}

// readTree returns the files under root.
func readTree(root string) (files []file, err error) {
	tree := os.DirFS(root)
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(tree, name)
		files = append(files, file{name: name, mode: plain, content: content})
		return err
	})
	return files, err
}

// tarOf depends on nothing but the files and the time: not on their order, the user or the umask.
func tarOf(files []file, made time.Time) ([]byte, error) {
	headers, contents := map[string]*tar.Header{}, map[string][]byte{}
	for _, f := range files {
		headers[f.name], contents[f.name] = &tar.Header{Typeflag: tar.TypeReg, Mode: int64(f.mode), Size: int64(len(f.content))}, f.content
		for dir := path.Dir(f.name); dir != "."; dir = path.Dir(dir) {
			headers[dir+"/"] = &tar.Header{Typeflag: tar.TypeDir, Mode: int64(executable)}
		}
	}
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		headers[name].Name, headers[name].ModTime = name, made
		if err := w.WriteHeader(headers[name]); err != nil {
			return nil, err
		}
		if _, err := w.Write(contents[name]); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return out.Bytes(), err
}

// writeAll puts each file in its place whole, and lists it.
func writeAll(dir string, files []file, list io.Writer) error {
	for _, f := range files {
		target := filepath.Join(dir, f.name)
		if err := os.MkdirAll(filepath.Dir(target), executable); err != nil {
			return err
		}
		partial := target + ".partial"
		if err := os.WriteFile(partial, f.content, f.mode); err != nil {
			return errors.Join(err, os.Remove(partial))
		}
		if err := os.Rename(partial, target); err != nil {
			return err
		}
		fmt.Fprintln(list, target)
	}
	return nil
}
