package realcapo

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"

	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/lab"
)

// StartNova puts a stand-in for Nova in the lab's catalog, until stop. It has one availability
// zone, and every server exists: its id is its address on the lab's network.
func StartNova(ctx context.Context, l *lab.Lab) (stop func() error, err error) {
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
	server := httptest.NewServer(nova())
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

func nova() http.Handler {
	mux := http.NewServeMux()
	route := func(pattern string, reply func(*http.Request) object) {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(reply(r)) // CAPO tries again
		})
	}
	version := object{"id": "v2.1", "status": "CURRENT", "min_version": "2.1", "version": "2.90"}
	route("/{$}", func(*http.Request) object { return object{"versions": []object{version}} })
	route("/v2.1/{$}", func(*http.Request) object { return object{"version": version} })
	route("/v2.1/os-availability-zone", func(*http.Request) object {
		return object{"availabilityZoneInfo": []object{{"zoneName": "nova", "zoneState": object{"available": true}}}}
	})
	route("/v2.1/servers/{id}", func(r *http.Request) object {
		id := r.PathValue("id")
		addresses := object{Network: []object{{"addr": id, "version": 4, "OS-EXT-IPS:type": "fixed"}}}
		return object{"server": object{"id": id, "name": "server", "status": "ACTIVE", "addresses": addresses}}
	})
	return mux
}
