package fleet

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/octavia"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

func simulated(t *testing.T) (*simcloud.Cloud, *Cloud) {
	cloud, file := simcloud.New(simcloud.Options{}), filepath.Join(t.TempDir(), "clouds.yaml")
	if err := os.WriteFile(file, cloud.CloudsYAML("http://cloud.invalid", simcloud.DefaultProject), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("OS_CLIENT_CONFIG_FILE", file)
	return cloud, &Cloud{Name: "sim", Clouds: octavia.NewClouds(octavia.Options{RequestsPerSecond: 20, Transport: cloud})}
}

func TestWatchFollowsACloudThroughItsOutages(t *testing.T) {
	cloud, source := simulated(t)
	synctest.Test(t, func(t *testing.T) {
		down := func(simcloud.Request) simcloud.Fault { return simcloud.Fault{Status: 503} }
		first := cloud.AddLoadBalancer(simcloud.Spec{Cluster: "a/b"})
		cloud.AddLoadBalancer(simcloud.Spec{Name: "ingress"})
		cloud.SetHook(down)
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			defer cancel()
			for _, change := range []func(){
				func() { cloud.SetHook(nil) },
				func() { cloud.SetHook(down) },
				func() { cloud.SetHook(nil); cloud.AddLoadBalancer(simcloud.Spec{Cluster: "c/d"}) },
				first.Delete,
				func() {},
			} {
				time.Sleep(5 * time.Minute)
				change()
			}
		}()
		var got []string
		err := source.Watch(ctx, slog.New(slog.DiscardHandler), func(key string, c *capo.Cluster) {
			got = append(got, map[bool]string{true: "+", false: "-"}[c != nil]+key)
		}, func() { got = append(got, "synced") })
		want := []string{"+k8s-clusterapi-cluster-a-b-kubeapi", "synced", "+k8s-clusterapi-cluster-c-d-kubeapi", "-k8s-clusterapi-cluster-a-b-kubeapi"}
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Error(err, diff)
		}
	})
}

func TestWatchEndsOnAMistake(t *testing.T) {
	_, source := simulated(t)
	source.LoadBalancer = "misspelt"
	if err := source.Watch(t.Context(), slog.New(slog.DiscardHandler), nil, nil); !errors.Is(err, lb.ErrNotFound) {
		t.Errorf("got %v", err)
	}
}
