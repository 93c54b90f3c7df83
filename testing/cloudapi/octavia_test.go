package cloudapi

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

func TestAListOfMonitorsThatFailsIsRepeatedOnce(t *testing.T) {
	for failures, wantStatus := range []int{0, 0, http.StatusInternalServerError} {
		var requests atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if requests.Add(1) <= int64(failures) {
				w.WriteHeader(http.StatusInternalServerError)
				return
			}
			fmt.Fprint(w, `{"healthmonitors": [{"id": "m1"}]}`)
		}))
		t.Cleanup(server.Close)
		client := &Client{Endpoint: server.URL, http: server.Client()}

		monitor, err := client.Monitor(t.Context(), "p1")
		if Status(err) != wantStatus || wantStatus == 0 && (monitor == nil || monitor.ID != "m1") {
			t.Errorf("after %d failures: got %v, %v", failures, monitor, err)
		}
	}
}
