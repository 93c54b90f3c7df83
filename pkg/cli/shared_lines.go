package cli

import (
	"fmt"
	"strings"
)

// sharedLines gathers what is said of many clusters, so that each thing is said once.
type sharedLines struct {
	// lines are in the order in which they first came.
	lines    []string
	clusters map[string][]string
}

func (s *sharedLines) add(line, cluster string) {
	if s.clusters == nil {
		s.clusters = map[string][]string{}
	}
	if s.clusters[line] == nil {
		s.lines = append(s.lines, line)
	}
	s.clusters[line] = append(s.clusters[line], cluster)
}

func (s *sharedLines) isShared(line string) bool { return len(s.clusters[line]) > 1 }

// whose names the first few clusters that a line is about.
func (s *sharedLines) whose(line string) string { return firstFew(s.clusters[line], 3) }

func firstFew(names []string, few int) string {
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}
