package kubeadm

import (
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Line is one that a container has logged.
type Line struct {
	At   time.Time
	Text string
}

// Log returns the lines with this text in them, from every run of the containers with this name. A destroyed machine keeps its logs.
func (m *Machine) Log(container, text string) (lines []Line) {
	runs, _ := filepath.Glob(filepath.Join(m.disk, "var", "log", "pods", "*", container, "*.log")) // a bad pattern matches nothing
	for _, path := range runs {
		content, _ := os.ReadFile(path) // the kubelet may just have deleted it
		for line := range strings.Lines(string(content)) {
			stamp, rest, _ := strings.Cut(line, " ")
			if at, err := time.Parse(time.RFC3339Nano, stamp); err == nil && strings.Contains(rest, text) {
				lines = append(lines, Line{At: at, Text: rest})
			}
		}
	}
	return lines
}
