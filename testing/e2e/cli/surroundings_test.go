//go:build e2e

package cli

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/member"
)

func TestTheLoadBalancerOfAServiceIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, lab.MustOpen(t), lab.Spec{}, member.Ready)
	// A stand-in for cloud-provider-openstack, which names its load balancers like this.
	fields := cloudapi.Object{"name": "kube_service_prod_hosted_api", "description": "Kubernetes external service hosted/api from cluster prod"}
	must(t, s.lab.API.Change(t.Context(), s.ID, http.MethodPut, "loadbalancers/"+s.ID, cloudapi.Object{"loadbalancer": fields}, nil))

	s.expectNoWrites("apply", func() {
		expectText(t, s.run(2, "apply").Stdout, "the Service hosted/api", "loadbalancer.openstack.org/health-monitor-delay=")
	})
}

func TestAFirewallBeforeTheEndpointIsNoOutage(t *testing.T) {
	t.Parallel()
	s := newSite(t, lab.MustOpen(t), lab.Spec{}, member.Ready)
	lab.MustVanish(t, s.Address())

	expectText(t, s.run(2, "check", "--ignore", "MonitorInSync").Stdout, "cannot tell from here", "--ignore=EndpointReady")
	s.run(0, "check", "--ignore", "MonitorInSync,EndpointReady")
}

func TestAMisspeltLoginKeyIsNamed(t *testing.T) {
	t.Parallel()
	l := lab.MustOpen(t)
	// Without the key, Keystone looks for the user in its default domain, which has none of that name.
	clouds := strings.NewReplacer(
		"user_domain_name: Default", "user_domian_name: corp",
		"username: "+strconv.Quote(l.Auth.Username), "username: only-in-corp",
	).Replace(string(l.CloudsYAML("")))
	result := binary.Command{
		Args: []string{"status", "--os-cloud", lab.Cloud, "--all"},
		Env:  []string{"OS_CLIENT_CONFIG_FILE=" + writeFile(t, "clouds.yaml", clouds)},
	}.MustRun(t, 1)
	_, refusal, _ := strings.Cut(result.Stderr, "not accepted")
	expectText(t, refusal, "auth.user_domian_name (did you mean user_domain_name?)")
}

func TestThePrintedRescueRestoresTheManagementClustersOwnLoadBalancer(t *testing.T) {
	t.Parallel()
	s := newSite(t, lab.MustOpen(t), lab.Spec{Cluster: "capi/rescued"}, member.Ready)
	s.apply(0, "Tuned InSync")
	must(t, s.servers.Set(member.NotReady))
	must(t, s.WaitForMembers(t.Context(), 3, "ERROR"))

	kubeconfig := writeFile(t, "kubeconfig", `
current-context: management
clusters: [{name: management, cluster: {server: "https://`+s.Address()+`", insecure-skip-tls-verify: true}}]
users: [{name: operator, user: {token: none}}]
contexts: [{name: management, context: {cluster: management, user: operator}}]
`)
	failed := binary.Command{Args: []string{"restore", "rescued", "-n", "capi", "--kubeconfig", kubeconfig}}.MustRun(t, 1)
	_, rescue, found := strings.Cut(failed.Stderr, "go through the cloud: lbhealth ")
	if !found {
		t.Fatalf("no command is given: %s", failed)
	}

	binary.Command{
		Args: strings.Fields(strings.Replace(rescue, "CLOUD", lab.Cloud, 1)),
		Env:  []string{"OS_CLIENT_CONFIG_FILE=" + s.clouds},
	}.MustRun(t, 0)
	s.expectMonitor(capoDefault)
	must(t, s.WaitForMembers(t.Context(), 3, "ONLINE"))
}
