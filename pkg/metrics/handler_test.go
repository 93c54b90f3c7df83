package metrics

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAScrapeThatGivesWayIsWholeAndInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.atRest("a")
		f.atRest("b")
		reply, began := httptest.NewRecorder(), time.Now()
		var whileGathering, whileWriting bool
		f.Handler(func(deadline time.Time) {
			whileGathering, whileWriting = whileGathering || reply.Header().Get("Content-Type") == "", whileWriting || reply.Body.Len() > 0
			time.Sleep(time.Until(deadline))
		}).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
		if took := time.Since(began); took != longestPause || !whileGathering || !whileWriting {
			t.Errorf("took %s; gave way while gathering: %t, and while writing: %t", took, whileGathering, whileWriting)
		}
		if got, want := strings.Count(reply.Body.String(), "\n"), strings.Count(f.scrape(), "\n"); got != want {
			t.Errorf("got %d lines, want %d", got, want)
		}
	})
}
