package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestRequestsThatAreTakenLateCountFromTheirArrival(t *testing.T) {
	var a arrivals
	server := a.serve(http.NotFoundHandler())
	defer server.Close()
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	a.mu.Lock() // holds up the first request, and so the reading of the second
	fmt.Fprint(conn, strings.Repeat("GET /load-balancer HTTP/1.1\r\nHost: cloud\r\n\r\n", 2), "GET /identity HTTP/1.0\r\n\r\n")
	time.Sleep(1200 * time.Millisecond)
	a.mu.Unlock()
	if _, err := io.ReadAll(conn); err != nil {
		t.Fatal(err)
	}
	if all, late := a.busiestSecond(time.Time{}), a.busiestSecond(time.Now()); all != 2 || late != 0 {
		t.Errorf("counted %d in a second, and %d from now on; want Octavia's 2, and 0", all, late)
	}
}
