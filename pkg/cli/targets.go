package cli

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubeconfigs with `auth-provider: oidc`
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/fleet"
	"github.com/lbhealth/lbhealth/pkg/octavia"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/route"
)

// targetFlags choose clusters: from a cloud alone, or from a management cluster.
type targetFlags struct {
	cloud, loadBalancer, endpoint string
	all                           bool
	port                          int
	patterns, tags                []string

	kubeconfig, context, caCerts string
	filter                       capo.Filter
	allNamespaces                bool
	// names are those of the clusters that the command line lists, in its order.
	names []string

	clouds octavia.Options
	plan   rule.Options
}

var (
	cloudFlags      = []string{"os-cloud", "load-balancer", "all", "match", "tag", "port", "endpoint"}
	kubernetesFlags = []string{"kubeconfig", "context", "namespace", "all-namespaces", "selector", "cluster-selector", "watch-filter", "ca-certs", "leader-elect"}
)

func (t *targetFlags) bind(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVar(&t.cloud, "os-cloud", "", "`name` of the clouds.yaml entry (default: OS_CLOUD, or the OS_* variables)")
	f.StringVar(&t.loadBalancer, "load-balancer", "", "`id or name` of one load balancer")
	f.BoolVar(&t.all, "all", false, "every load balancer that is named as CAPO names an API load balancer")
	f.StringArrayVar(&t.patterns, "match", nil, "in place of CAPO's name: the load balancers whose name matches this `pattern`, such as 'api.*'; repeatable")
	f.StringArrayVar(&t.tags, "tag", nil, "in place of CAPO's name: the load balancers that have this `tag`; repeatable")
	f.IntVar(&t.port, "port", 0, "the API listener's `port` (default: 6443, or the only listener)")
	f.StringVar(&t.endpoint, "endpoint", "", "`host[:port]` to probe in place of the load balancer's floating IP and its own address")

	f.StringVar(&t.kubeconfig, "kubeconfig", "", "the management cluster's kubeconfig `file`")
	f.StringVar(&t.context, "context", "", "`name` of the kubeconfig's context")
	f.StringVarP(&t.filter.Namespace, "namespace", "n", "", "only clusters in this `namespace`")
	f.BoolVarP(&t.allNamespaces, "all-namespaces", "A", false, "clusters in every namespace")
	f.StringVarP(&t.filter.Selector, "selector", "l", "", "only OpenStackClusters whose labels match this `selector`")
	f.StringVar(&t.filter.ClusterSelector, "cluster-selector", "", "only Clusters whose labels match this `selector`")
	f.StringVar(&t.filter.WatchFilter, "watch-filter", "", "only OpenStackClusters whose label cluster.x-k8s.io/watch-filter has this `value`")
	f.StringVar(&t.caCerts, "ca-certs", "", "PEM `file` of roots for clouds whose Secret has no cacert, as given to CAPO")

	f.Float64Var(&t.clouds.RequestsPerSecond, "cloud-qps", 20, "the most requests a second to each cloud's Octavia, from 0.001 to a million")
	f.StringSliceVar(&t.clouds.AllowedHosts, "allowed-cloud-hosts", nil, "talk only to these Keystone and Octavia `hosts`; *.example.org covers subdomains, and HOST:PORT only that port")
	f.DurationVar(&t.plan.Heartbeat, "heartbeat", 10*time.Second, "the clouds' amphora heartbeat, by which member statuses can trail")
	f.DurationVar(&t.plan.RequalifyAfter, "requalify-after", 10*time.Minute, "first retry delay of a probe that failed open; it doubles each time, and is six times as long after a failed trial")

	for _, several := range []string{"all", "match", "tag"} {
		cmd.MarkFlagsMutuallyExclusive("load-balancer", several)
		cmd.MarkFlagsMutuallyExclusive("endpoint", several)
	}
	t.completeFlags(cmd)
}

func firstChanged(cmd *cobra.Command, names []string) string {
	for _, name := range names {
		if cmd.Flags().Changed(name) {
			return "--" + name
		}
	}
	return ""
}

func (t *targetFlags) validate() error {
	switch {
	case t.port < 0 || t.port > 65535:
		return fmt.Errorf("--port: %d is not between 1 and 65535", t.port)
	case !(t.clouds.RequestsPerSecond >= 0.001 && t.clouds.RequestsPerSecond <= 1e6):
		// Waits are multiples of 1/qps seconds, which must fit a time.Duration.
		return errors.New("--cloud-qps must be at least 0.001, and at most a million")
	case t.plan.Heartbeat <= 0 || t.plan.RequalifyAfter <= 0:
		return errors.New("--heartbeat and --requalify-after must be above 0")
	case t.clouds.AllowedHosts != nil && len(t.clouds.AllowedHosts) == 0: // it is nil without the flag
		return errors.New("--allowed-cloud-hosts is empty; is a shell variable unset? Name the hosts, or leave the flag out to allow any")
	}
	for i, host := range t.clouds.AllowedHosts {
		t.clouds.AllowedHosts[i] = strings.TrimSpace(host)
		if strings.ContainsAny(host, "/@") {
			return fmt.Errorf("--allowed-cloud-hosts: entry %d must be HOST or HOST:PORT, with no scheme or path", i+1)
		}
	}
	for _, pattern := range t.patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("--match %q: %w", pattern, err)
		}
	}
	if slices.ContainsFunc(slices.Concat(t.patterns, t.tags), isBlank) {
		return errors.New("--match or --tag is empty; is a shell variable unset?")
	}
	if t.endpoint == "" {
		return nil
	}
	var err error
	if t.endpoint, err = route.Parse(t.endpoint); err != nil {
		return fmt.Errorf("--endpoint %w", err)
	}
	return nil
}

// source returns the clusters that the flags choose, and the management
// cluster's config, which is nil where there is none.
func (t *targetFlags) source(cmd *cobra.Command, args []string, clouds *octavia.Clouds, warn func(string)) (fleet.Source, *rest.Config, error) {
	forCloud, forKubernetes := firstChanged(cmd, cloudFlags), firstChanged(cmd, kubernetesFlags)
	for _, name := range args {
		forKubernetes = "a cluster's name"
		if !slices.Contains(t.names, name) {
			t.names = append(t.names, name)
		}
	}
	switch {
	case forCloud == "":
		return t.kubernetes()
	case forKubernetes != "":
		return nil, nil, fmt.Errorf("%s chooses from a cloud and %s from a management cluster; use one or the other", forCloud, forKubernetes)
	case t.loadBalancer == "" && !t.all && !t.chosenByHand():
		return nil, nil, errors.New("say which load balancer: --load-balancer ID|NAME, --all, --match or --tag")
	}
	cloud := &fleet.Cloud{Clouds: clouds, Name: t.cloud, LoadBalancer: t.loadBalancer, Patterns: t.patterns, Tags: t.tags, Port: t.port, Endpoint: t.endpoint}
	var once, neutronOnce sync.Once // the controller lists every minute
	cloud.Skipped = func(names []string) {
		once.Do(func() {
			warn(fmt.Sprintf("--all skips %s without CAPO's kind of name: %s; --match or --tag selects those of other API servers",
				counted(len(names), "load balancer"), firstFew(names, 10)))
		})
	}
	cloud.NeutronFailed = func(err error) {
		neutronOnce.Do(func() {
			warn(fmt.Sprintf("floating IPs are unknown, so only each load balancer's own address is tried: %v", err))
		})
	}
	return cloud, nil, nil
}

func (t *targetFlags) chosenByHand() bool { return len(t.patterns)+len(t.tags) > 0 }

func (t *targetFlags) kubeLoader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = t.kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: t.context})
}

func (t *targetFlags) kubernetes() (fleet.Source, *rest.Config, error) {
	loader := t.kubeLoader()
	cfg, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, nil, errors.New("no kubeconfig found; give --kubeconfig, or use --os-cloud NAME with --load-balancer or --all")
	}
	if err != nil {
		return nil, nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	// Each reconcile reads its cluster's Secret, so a fleet needs far more than the default 5 a second.
	cfg.QPS, cfg.Burst, cfg.UserAgent = 200, 200, "lbhealth"
	switch {
	case t.allNamespaces && len(t.names) > 0:
		return nil, nil, errors.New("a cluster cannot be found by name across namespaces; give --namespace in place of --all-namespaces")
	case t.allNamespaces:
		t.filter.Namespace = ""
	case t.filter.Namespace == "":
		if t.filter.Namespace, _, err = loader.Namespace(); err != nil {
			return nil, nil, fmt.Errorf("read the kubeconfig: %w", err)
		}
	}
	var roots []byte
	if t.caCerts != "" {
		if roots, err = os.ReadFile(t.caCerts); err != nil {
			return nil, nil, fmt.Errorf("--ca-certs: %w", err)
		}
	}
	client, err := capo.NewClient(cfg, roots)
	return fleet.Kubernetes{Client: client, Filter: t.filter}, cfg, err
}
