package member

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// etcdCheckTakes is how long kube-apiserver needs to find that it has lost etcd.
const etcdCheckTakes = 2 * time.Second

// readyChecks are some of kube-apiserver's, in its order.
var readyChecks = []string{"ping", "log", "etcd", "etcd-readiness", "kms-providers", "informer-sync", "poststarthook/rbac/bootstrap-roles", "shutdown"}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	mode, anonymous := s.thawed(r.Context()), r.Header.Get("Authorization") == ""
	health := slices.Contains([]string{"/readyz", "/livez", "/healthz"}, r.URL.Path)
	w.Header().Set("Audit-Id", "stand-in")
	if !health {
		s.served.Add(1)
	}
	switch {
	case anonymous && mode == Unauthorized:
		status(w, http.StatusUnauthorized, "Unauthorized")
	case anonymous && (mode == Forbidden || !health && r.URL.Path != "/version" || r.Method != http.MethodGet):
		status(w, http.StatusForbidden, `forbidden: User "system:anonymous" cannot get this path`)
	case r.URL.Path == "/readyz" && mode == NotReady:
		s.awaitEtcdCheck()
		notReady(w, "etcd", "etcd-readiness")
	case r.URL.Path == "/readyz" && mode == ShuttingDown:
		notReady(w, "shutdown")
	case r.URL.Path == "/readyz" && mode == LostKMS:
		notReady(w, "kms-providers")
	case health:
		fmt.Fprint(w, "ok")
	case mode == NotReady:
		status(w, http.StatusInternalServerError, "etcdserver: request timed out")
	default:
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintln(w, "{}")
	}
}

func (s *Server) awaitEtcdCheck() {
	s.mu.Lock()
	ends := s.since.Add(etcdCheckTakes)
	s.mu.Unlock()
	time.Sleep(time.Until(ends))
}

func notReady(w http.ResponseWriter, failed ...string) {
	var body strings.Builder
	for _, check := range readyChecks {
		if slices.Contains(failed, check) {
			fmt.Fprintf(&body, "[-]%s failed: reason withheld\n", check)
		} else {
			fmt.Fprintf(&body, "[+]%s ok\n", check)
		}
	}
	http.Error(w, body.String()+"readyz check failed", http.StatusInternalServerError)
}

func status(w http.ResponseWriter, code int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	fmt.Fprintf(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","message":%q,"code":%d}`+"\n", message, code)
}
