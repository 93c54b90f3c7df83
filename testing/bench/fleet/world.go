package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/lbhealth/lbhealth/pkg/health"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

const routeList = "GET loadbalancers"

// layout is the shape of a fleet, and the state in which it starts.
type layout struct {
	clouds, projects, perProject int
	// monitor is on every load balancer, and its timing in every spec. Without it, both are as CAPO leaves them.
	monitor *lb.Settings
}

// world is everything around the controller.
type world struct {
	layout                 layout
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
	arrivals arrivals
	hung     atomic.Bool
	// afterList holds, by project id, a func() to run once that project's next list has been made.
	afterList sync.Map
}

type project struct {
	cloud *cloud
	// name is also that of the namespace of the project's clusters.
	name, id   string
	cloudsYAML []byte
	// capo is the session of the CAPO stand-in, which reaches the cloud in process.
	capo *cloudapi.Client
	// spare are the clusters that nothing has been done to yet.
	spare []*cluster
}

type cluster struct {
	project  *project
	objects  *kube.Cluster
	balancer *simcloud.LoadBalancer
	endpoint *endpoint
}

func newWorld(ctx context.Context, l layout) (*world, error) {
	w := &world{layout: l}
	if err := w.build(ctx); err != nil {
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

func (w *world) installStatusCRD(ctx context.Context) error {
	root, err := binary.Root()
	if err != nil {
		return err
	}
	crd, err := os.ReadFile(filepath.Join(root, "deploy", "chart", "files", "crd.yaml"))
	if err != nil {
		return err
	}
	return w.management.Apply(ctx, crd)
}

func (w *world) build(ctx context.Context) (err error) {
	if w.management, err = kube.Start(ctx, generation); err != nil {
		return err
	}
	w.closers = append(w.closers, w.management.Stop)
	if err := w.installStatusCRD(ctx); err != nil {
		return err
	}
	if w.kubeconfig, err = w.management.AdminKubeconfig(); err != nil {
		return err
	}
	w.configPath = filepath.Join(filepath.Dir(w.kubeconfig), "lbhealth.yaml")
	if err := w.writeConfig(""); err != nil {
		return err
	}
	for range w.layout.clouds {
		c := &cloud{Cloud: simcloud.New(simcloud.Options{Latency: latency, ChangeTime: changeTime})}
		c.SetHook(c.hook)
		server := c.arrivals.serve(c)
		c.url, w.clouds, w.closers = server.URL, append(w.clouds, c), append(w.closers, server.Close)
	}
	if err := w.addProjects(ctx); err != nil {
		return err
	}
	stopCAPO, err := w.startCAPO(ctx)
	w.closers = append(w.closers, stopCAPO)
	return err
}

// addProjects deals the projects out to the clouds. Their slow parts are made a few at a time.
func (w *world) addProjects(ctx context.Context) error {
	creating, creatingCtx := errgroup.WithContext(ctx)
	creating.SetLimit(8)
	for i := range w.layout.projects {
		p := w.clouds[i%len(w.clouds)].addProject("project-" + strconv.Itoa(i))
		creating.Go(func() error { return p.logIn(creatingCtx) })
		for j := range w.layout.perProject {
			c, spec, err := w.addCluster(ctx, p, "cluster-"+strconv.Itoa(j))
			if err != nil {
				return errors.Join(err, creating.Wait())
			}
			creating.Go(func() error { return w.createObjects(creatingCtx, c, spec) })
		}
	}
	return creating.Wait()
}

func (c *cloud) addProject(name string) *project {
	p := &project{cloud: c, name: name, id: c.Project(name).ID}
	p.cloudsYAML = c.CloudsYAML(c.url, name)
	c.projects = append(c.projects, p)
	return p
}

func (p *project) logIn(ctx context.Context) error {
	auth, err := cloudapi.ReadAuth(p.cloudsYAML, "sim")
	if err != nil {
		return err
	}
	p.capo, err = cloudapi.Login(ctx, auth, p.cloud)
	return err
}

// addCluster makes a cluster's load balancer and endpoint, and describes the Kubernetes objects that go with them.
func (w *world) addCluster(ctx context.Context, p *project, name string) (*cluster, kube.ClusterSpec, error) {
	e, err := newEndpoint()
	if err != nil {
		return nil, kube.ClusterSpec{}, err
	}
	w.closers = append(w.closers, e.close)
	spec := kube.ClusterSpec{Namespace: p.name, Name: name, CloudsYAML: p.cloudsYAML, CloudName: "sim", Host: "127.0.0.1", Port: e.port()}
	var members []simcloud.MemberSpec
	for m := range membersEach {
		machine := fmt.Sprintf("%s-control-plane-%d", name, m)
		spec.Machines, members = append(spec.Machines, machine), append(members, simcloud.MemberSpec{Machine: machine})
	}
	balancer := p.cloud.AddLoadBalancer(simcloud.Spec{
		Cluster: p.name + "/" + name, Project: p.name, Port: e.port(), Members: members, Monitor: w.layout.monitor,
	})
	spec.LoadBalancerID = balancer.ID
	c := &cluster{project: p, balancer: balancer, endpoint: e}
	p.spare, w.clusters = append(p.spare, c), append(w.clusters, c)
	return c, spec, e.follow(ctx, balancer)
}

func (w *world) createObjects(ctx context.Context, c *cluster, spec kube.ClusterSpec) (err error) {
	c.objects, err = w.management.CreateCluster(ctx, spec)
	if err != nil || w.layout.monitor == nil {
		return err
	}
	return c.objects.ApplyTiming(ctx, "lbhealth", w.layout.monitor.Timing)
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

// stoppedObjects counts the status objects that say that their controller has stopped.
func (w *world) stoppedObjects(ctx context.Context) (n int, err error) {
	client, err := health.NewClient(w.management.Server.Config())
	if err != nil {
		return 0, err
	}
	objects, err := client.List(ctx, "")
	for _, o := range objects {
		if o.Status.Stopped() {
			n++
		}
	}
	return n, err
}

// polls is the servers' own count of the requests so far on connections that stay open.
func (w *world) polls() (sum int64) {
	for _, c := range w.clusters {
		for _, s := range c.endpoint.servers {
			sum += s.polls.Load()
		}
	}
	return sum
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

// takeLastProbed hands out the cluster that has longest to wait for its next endpoint probe.
func (p *project) takeLastProbed() *cluster {
	c := slices.MaxFunc(p.spare, func(a, b *cluster) int {
		return cmp.Compare(a.endpoint.lastProbed.Load(), b.endpoint.lastProbed.Load())
	})
	p.spare = slices.DeleteFunc(p.spare, func(other *cluster) bool { return other == c })
	return c
}
