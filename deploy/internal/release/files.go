package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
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
	// linkTo makes it a symbolic link.
	linkTo string
}

// readTree returns the files under root, named from prefix on, less the files and folders that skip matches.
func readTree(root, prefix string, skip ...string) (files []file, err error) {
	tree := os.DirFS(root)
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		skipped := name != "." && slices.ContainsFunc(skip, func(pattern string) bool {
			matched, _ := path.Match(pattern, entry.Name()) // the patterns are our own
			return matched
		})
		switch {
		case skipped && entry.IsDir():
			return fs.SkipDir
		case skipped || entry.IsDir():
			return nil
		}
		f := file{name: path.Join(prefix, name), mode: plain}
		if f.content, err = fs.ReadFile(tree, name); bytes.HasPrefix(f.content, []byte("#!")) {
			f.mode = executable
		}
		files = append(files, f)
		return err
	})
	return files, err
}

// tarOf depends on nothing but the files and the time: not on their order, the user or the umask.
func tarOf(files []file, made time.Time, withFolders bool) ([]byte, error) {
	headers, contents := map[string]*tar.Header{}, map[string][]byte{}
	for _, f := range files {
		headers[f.name], contents[f.name] = &tar.Header{Typeflag: tar.TypeReg, Mode: int64(f.mode), Size: int64(len(f.content))}, f.content
		if f.linkTo != "" {
			headers[f.name].Typeflag, headers[f.name].Linkname = tar.TypeSymlink, f.linkTo
		}
		for dir := path.Dir(f.name); withFolders && dir != "."; dir = path.Dir(dir) {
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

func gzipped(content []byte) ([]byte, error) {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write(content)
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}

// checksums is in the format of sha256sum.
func checksums(files []file) file {
	sums := file{name: "checksums.txt", mode: plain}
	for _, f := range slices.SortedFunc(slices.Values(files), func(a, b file) int { return cmp.Compare(a.name, b.name) }) {
		sums.content = fmt.Appendf(sums.content, "%x  %s\n", sha256.Sum256(f.content), f.name)
	}
	return sums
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
