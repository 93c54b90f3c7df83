// Package profiler serves Go's profiles from any program that imports it, at the
// address in LBHEALTH_PROFILER. The benchmark's -profile builds it into a copy of lbhealth.
package profiler

import (
	"log"
	"net/http"
	_ "net/http/pprof" // it adds its handlers to the default mux, which lbhealth does not use
	"os"
)

func init() {
	if address := os.Getenv("LBHEALTH_PROFILER"); address != "" {
		go func() { log.Fatal(http.ListenAndServe(address, nil)) }()
	}
}
