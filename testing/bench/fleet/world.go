package main

import (
	"context"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

const routeList = "GET loadbalancers"

// world is everything around the controller.
type world struct {
	management             *kube.Management
	clouds                 []*cloud
	clusters               []*cluster
	kubeconfig, configPath string
	closers                []func()
}

type cloud struct {
	*simcloud.Cloud
	url      string
	projects []*project
	hung     atomic.Bool
	// afterList holds, by project id, a func() to run once that project's next list has been made.
	afterList sync.Map
}

type project struct {
	cloud *cloud
	id    string
	// capo is the session of the CAPO stand-in, which reaches the cloud in process.
	capo *cloudapi.Client
	// spare are the clusters that nothing has been done to yet.
	spare []*cluster
}

type cluster struct {
	project  *project
	objects  *kube.Cluster
	balancer *simcloud.LoadBalancer
}

func newWorld(ctx context.Context, n int) (*world, error) {
	w := &world{}
	if err := w.build(ctx, n); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func (w *world) close() {
	for _, closer := range slices.Backward(w.closers) {
		closer()
	}
}

func (w *world) build(ctx context.Context, n int) (err error) {
	if w.management, err = kube.Start(ctx, generation); err != nil {
		return err
	}
	w.closers = append(w.closers, w.management.Stop)
	if w.kubeconfig, err = w.management.AdminKubeconfig(); err != nil {
		return err
	}
	w.configPath = filepath.Join(filepath.Dir(w.kubeconfig), "lbhealth.yaml")
	if err := w.writeConfig(""); err != nil {
		return err
	}
	endpoint, err := member.Start("127.0.0.1:0")
	if err != nil {
		return err
	}
	w.closers = append(w.closers, endpoint.Close)
	address, err := net.ResolveTCPAddr("tcp", endpoint.Address)
	if err != nil {
		return err
	}
	for range cloudCount {
		c := &cloud{Cloud: simcloud.New(simcloud.Options{Latency: latency, ChangeTime: changeTime})}
		c.SetHook(c.hook)
		server := httptest.NewServer(c)
		c.url, w.clouds, w.closers = server.URL, append(w.clouds, c), append(w.closers, server.Close)
	}
	for i := range n / perProject {
		if err := w.addProject(ctx, w.clouds[i%cloudCount], "project-"+strconv.Itoa(i), address.Port); err != nil {
			return err
		}
	}
	stopCAPO, err := w.startCAPO(ctx)
	w.closers = append(w.closers, stopCAPO)
	return err
}

// addProject makes a project and a namespace of the same name, and their clusters.
func (w *world) addProject(ctx context.Context, c *cloud, name string, port int) error {
	p := &project{cloud: c, id: c.Project(name).ID}
	cloudsYAML := c.CloudsYAML(c.url, name)
	auth, err := cloudapi.ReadAuth(cloudsYAML, "sim")
	if err != nil {
		return err
	}
	if p.capo, err = cloudapi.Login(ctx, auth, c); err != nil {
		return err
	}
	var creating errgroup.Group
	creating.SetLimit(8)
	for i := range perProject {
		spec := kube.ClusterSpec{
			Namespace: name, Name: "cluster-" + strconv.Itoa(i), CloudsYAML: cloudsYAML, CloudName: "sim", Host: "127.0.0.1", Port: port,
		}
		var members []simcloud.MemberSpec
		for m := range 3 {
			machine := fmt.Sprintf("%s-control-plane-%d", spec.Name, m)
			spec.Machines, members = append(spec.Machines, machine), append(members, simcloud.MemberSpec{Machine: machine})
		}
		balancer := simcloud.Spec{Cluster: name + "/" + spec.Name, Project: name, Port: port, Members: members}
		one := &cluster{project: p, balancer: c.AddLoadBalancer(balancer)}
		spec.LoadBalancerID = one.balancer.ID
		p.spare = append(p.spare, one)
		creating.Go(func() (err error) {
			one.objects, err = w.management.CreateCluster(ctx, spec)
			return err
		})
	}
	c.projects, w.clusters = append(c.projects, p), append(w.clusters, p.spare...)
	return creating.Wait()
}

func (w *world) writeConfig(settings string) error {
	return os.WriteFile(w.configPath, []byte("version: 1\n"+settings), 0o600)
}

// kubernetesWrites is the API server's own count of writes so far, by anyone, leases aside.
func (w *world) kubernetesWrites(ctx context.Context) (int, error) {
	text, err := w.management.Client.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return 0, fmt.Errorf("read the API server's metrics: %w", err)
	}
	const requests = "apiserver_request_total"
	m, sum := binary.Metrics(text), 0.0
	for verb := range strings.FieldsSeq("POST PUT PATCH APPLY DELETE DELETECOLLECTION") {
		label := `verb="` + verb + `"`
		sum += m.Sum(requests, label) - m.Sum(requests, label, `resource="leases"`)
	}
	return int(sum), nil
}

func (w *world) forgetRequests() {
	for _, c := range w.clouds {
		c.ForgetRequests()
	}
}

// requests returns what lbhealth has asked of all the clouds since forgetRequests.
func (w *world) requests() (all []simcloud.Request) {
	for _, c := range w.clouds {
		all = append(all, c.requests()...)
	}
	return all
}

func (c *cloud) requests() []simcloud.Request { return slices.DeleteFunc(c.Requests(), fromCAPO) }

func fromCAPO(r simcloud.Request) bool { return r.UserAgent == cloudapi.UserAgent }

func (c *cloud) hook(r simcloud.Request) (fault simcloud.Fault) {
	switch {
	case fromCAPO(r):
	case c.hung.Load():
		fault.Delay = simcloud.Forever
	case r.Route == routeList:
		if then, ok := c.afterList.LoadAndDelete(r.Query.Get("project_id")); ok {
			fault.Then = then.(func())
		}
	}
	return fault
}

// take hands out a cluster for one experiment.
func (p *project) take() *cluster {
	c := p.spare[0]
	p.spare = p.spare[1:]
	return c
}
