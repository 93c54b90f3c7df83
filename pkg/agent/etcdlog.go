package agent

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// etcd 3.5 and 3.6 log this as they exit, whether they have applied their own removal or a peer has turned them away.
// Nothing else on the node tells a removal from a crash, after which the clients are better left where they are.
const removalMessage, removalError = "server error", "the member has been permanently removed from the cluster"

// etcdLog follows the log of the latest run of the etcd container. An earlier run says nothing: the node may have joined again.
type etcdLog struct {
	podLogs string

	path string
	file fs.FileInfo
	// offset is the end of the last whole line that has been read.
	offset  int64
	removed bool
}

// saysRemoved reads what is new, and reports whether etcd's run has ended with its removal.
func (l *etcdLog) saysRemoved() (bool, error) {
	newest, err := newestEtcdLog(l.podLogs)
	if err != nil {
		return false, err
	}
	// The kubelet restarts etcd at once, so the last lines of one run can come together with the next.
	was := l.removed
	if err := l.readOn(); err != nil || newest == l.path {
		return l.removed, err
	}
	justRemoved := l.removed && !was
	*l = etcdLog{podLogs: l.podLogs, path: newest}
	err = l.readOn()
	return l.removed || justRemoved, err
}

func (l *etcdLog) readOn() error {
	f, err := os.Open(l.path)
	if errors.Is(err, fs.ErrNotExist) { // there is no etcd, or the kubelet is rotating its log
		return nil
	}
	if err != nil {
		return fmt.Errorf("read etcd's log: %w", err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return fmt.Errorf("read etcd's log: %w", err)
	}
	if !os.SameFile(info, l.file) || info.Size() < l.offset {
		l.file, l.offset, l.removed = info, 0, false
	}
	if info.Size() == l.offset {
		return nil
	}
	lines := bufio.NewReader(io.NewSectionReader(f, l.offset, info.Size()-l.offset))
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("read etcd's log: %w", err)
		}
		l.offset, l.removed = l.offset+int64(len(line)), l.removed || isRemoval(line)
	}
}

// isRemoval parses the line, because etcd also logs the keys of slow requests, and any user can choose the words in those.
// The container runtime writes "TIME STREAM F RECORD".
func isRemoval(line []byte) bool {
	if !bytes.Contains(line, []byte(removalError)) {
		return false
	}
	parts := bytes.SplitN(line, []byte(" "), 4)
	var record struct{ Msg, Error string }
	return json.Unmarshal(parts[len(parts)-1], &record) == nil && record.Msg == removalMessage && record.Error == removalError
}

// newestEtcdLog returns "" if there is none. The kubelet keeps them as NAMESPACE_POD_UID/CONTAINER/RESTARTS.log.
func newestEtcdLog(podLogs string) (string, error) {
	pods, err := os.ReadDir(podLogs)
	if err != nil {
		return "", fmt.Errorf("read the pods' logs: %w", err)
	}
	var newest string
	var newestAt time.Time
	for _, pod := range pods {
		if !strings.HasPrefix(pod.Name(), "kube-system_etcd-") {
			continue
		}
		dir := filepath.Join(podLogs, pod.Name(), "etcd")
		runs, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", fmt.Errorf("read etcd's log: %w", err)
		}
		for _, run := range runs {
			if info, err := run.Info(); err == nil && strings.HasSuffix(run.Name(), ".log") && !info.ModTime().Before(newestAt) {
				newest, newestAt = filepath.Join(dir, run.Name()), info.ModTime()
			}
		}
	}
	return newest, nil
}
