package realcapo

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"path"

	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/lab"
)

// StartNova puts a stand-in for Nova in the lab's catalog, until stop. It has one availability
// zone, and servers answers what is under /v2.1/servers.
func StartNova(ctx context.Context, l *lab.Lab, servers http.Handler) (stop func() error, err error) {
	auth, err := l.ReadAuth("lab-admin")
	if err != nil {
		return nil, err
	}
	admin, err := cloudapi.Login(ctx, auth, nil)
	if err != nil {
		return nil, err
	}
	var created struct{ Service struct{ ID string } }
	if err := admin.Do(ctx, http.MethodPost, auth.URL+"/services", object{"service": object{"type": "compute", "name": "nova"}}, &created); err != nil {
		return nil, err
	}
	server := httptest.NewServer(nova(servers))
	stop = func() error {
		server.Close()
		return admin.Do(context.WithoutCancel(ctx), http.MethodDelete, auth.URL+"/services/"+created.Service.ID, nil, nil)
	}
	endpoint := object{"service_id": created.Service.ID, "interface": "public", "region_id": "RegionOne", "url": server.URL + "/v2.1"}
	if err := admin.Do(ctx, http.MethodPost, auth.URL+"/endpoints", object{"endpoint": endpoint}, nil); err != nil {
		return nil, errors.Join(err, stop())
	}
	return stop, nil
}

// Network is the name of the lab's own.
const Network = "lab"

func nova(servers http.Handler) http.Handler {
	mux := http.NewServeMux()
	version := object{"id": "v2.1", "status": "CURRENT", "min_version": "2.1", "version": "2.90"}
	for pattern, body := range map[string]object{
		"GET /{$}":                       {"versions": []object{version}},
		"GET /v2.1/{$}":                  {"version": version},
		"GET /v2.1/os-availability-zone": {"availabilityZoneInfo": []object{{"zoneName": "nova", "zoneState": object{"available": true}}}},
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) { Reply(w, http.StatusOK, body) })
	}
	mux.Handle("/v2.1/servers", servers)
	mux.Handle("/v2.1/servers/", servers)
	return mux
}

// Reply sends JSON.
func Reply(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // CAPO tries again
}

// Server describes a running server with one address.
func Server(id, name, network, address string) map[string]any {
	addresses := object{network: []object{{"addr": address, "version": 4, "OS-EXT-IPS:type": "fixed"}}}
	return object{"id": id, "name": name, "status": "ACTIVE", "addresses": addresses}
}

// AnyServer has every server exist: its id is its address on the lab's network.
var AnyServer = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	id := path.Base(r.URL.Path)
	Reply(w, http.StatusOK, object{"server": Server(id, "server", Network, id)})
})
