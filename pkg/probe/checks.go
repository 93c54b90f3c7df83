package probe

import (
	"iter"
	"regexp"
	"slices"
	"strings"
)

// failures yields what follows the mark on each failed line of kube-apiserver's
// list of checks, where one is written "[-]NAME failed: REASON".
func failures(body string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range strings.Lines(body) {
			if rest, failed := strings.CutPrefix(line, "[-]"); failed && !yield(rest) {
				return
			}
		}
	}
}

func onlyShutdownFailed(body string) bool {
	lines := slices.Collect(failures(body))
	return len(lines) > 0 && !slices.ContainsFunc(lines, func(line string) bool { return !strings.HasPrefix(line, "shutdown failed") })
}

// plainCheck admits names such as etcd-readiness and poststarthook/rbac/bootstrap-roles.
// With no dot, colon or space, a tenant can spell neither a link nor a sentence.
var plainCheck = regexp.MustCompile(`^([a-z][a-zA-Z0-9/-]{0,63}) failed`)

const mostChecks = 3

// failedChecks returns the first few failed checks that have plain names.
func failedChecks(body string) string {
	var names []string
	for line := range failures(body) {
		if match := plainCheck.FindStringSubmatch(line); match != nil && len(names) < mostChecks {
			names = append(names, match[1])
		}
	}
	return strings.Clone(strings.Join(names, ", ")) // a lone name would keep the whole body alive
}
