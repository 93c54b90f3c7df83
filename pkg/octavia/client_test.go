package octavia

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/lbhealth/lbhealth/pkg/credentials"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func simCredentials(cloud *simcloud.Cloud) credentials.Credentials {
	secret := map[string][]byte{"clouds.yaml": cloud.CloudsYAML("http://cloud.invalid", simcloud.DefaultProject)}
	return must(credentials.FromSecret("default/cloud", secret, "sim", "", nil))
}

func connect(cloud *simcloud.Cloud) *Client {
	return must(NewClouds(Options{RequestsPerSecond: 1e6, Transport: cloud}).Client(simCredentials(cloud)))
}

func failRoute(cloud *simcloud.Cloud, route string, times int, fault simcloud.Fault) {
	cloud.SetHook(func(r simcloud.Request) simcloud.Fault {
		if r.Route != route || times == 0 {
			return simcloud.Fault{}
		}
		times--
		return fault
	})
}

func TestObserveReadsTheAPIPort(t *testing.T) {
	cloud := simcloud.New(simcloud.Options{PageSize: 1})
	cloud.AddLoadBalancer(simcloud.Spec{Cluster: "other/one"})
	l := cloud.AddLoadBalancer(simcloud.Spec{AdditionalPorts: []int{9345}, Tags: []string{"theirs"}})
	s := must(connect(cloud).Observe(t.Context(), lb.Routine, l.ID, 0))
	got := fmt.Sprintln(s.Provider, s.APIMinor, s.Port, s.ConnectTimeout, s.Pool.ID == l.PoolID, s.Pool.Monitor, s.Pool.Tags, s.Pool.Count(lb.Member.Healthy), s.OtherTimings, s.Busy())
	if want := "amphora 26 6443 5s true TCP 10/5/3/5 [theirs] 3 [10/5/3/5] false\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestObserveChoosesTheListener(t *testing.T) {
	cloud := simcloud.New(simcloud.Options{})
	client := connect(cloud)
	only := cloud.AddLoadBalancer(simcloud.Spec{Port: 443})
	if s := must(client.Observe(t.Context(), lb.Routine, only.ID, 0)); s.Port != 443 {
		t.Errorf("chose port %d, not the only one", s.Port)
	}
	two := cloud.AddLoadBalancer(simcloud.Spec{Port: 443, AdditionalPorts: []int{9345}})
	if _, err := client.Observe(t.Context(), lb.Routine, two.ID, 0); err == nil || !strings.Contains(err.Error(), "only on [443 9345]; with --os-cloud, choose one with --port") {
		t.Errorf("got %v", err)
	}
}

func TestFind(t *testing.T) {
	cloud := simcloud.New(simcloud.Options{PageSize: 1})
	client := connect(cloud)
	odd := cloud.AddLoadBalancer(simcloud.Spec{Name: "a/../b c?d=&#"})
	cloud.AddLoadBalancer(simcloud.Spec{Name: "TWIN"})
	first, second := cloud.AddLoadBalancer(simcloud.Spec{Name: "twin"}), cloud.AddLoadBalancer(simcloud.Spec{Name: "twin"})
	for _, key := range []string{odd.ID, odd.Name} {
		if found, err := client.Find(t.Context(), key); err != nil || found.ID != odd.ID {
			t.Errorf("Find(%q) = %v, %v", key, found.ID, err)
		}
	}
	_, err := client.Find(t.Context(), "twin")
	if err == nil || !strings.Contains(err.Error(), "2 load balancers") || !strings.Contains(err.Error(), first.ID) || !strings.Contains(err.Error(), second.ID) {
		t.Errorf("an ambiguous name gave %v", err)
	}
	for _, missing := range []string{"nope", ".."} {
		if _, err := client.Find(t.Context(), missing); !errors.Is(err, lb.ErrNotFound) {
			t.Errorf("Find(%q): %v", missing, err)
		}
	}
}

func TestPagesKeepTheirFilter(t *testing.T) {
	cloud := simcloud.New(simcloud.Options{PageSize: 2})
	cloud.EditProject(simcloud.DefaultProject, func(p *simcloud.Project) { p.Admin = true })
	var want, got []string
	for range 5 {
		cloud.AddLoadBalancer(simcloud.Spec{})
		want = append(want, cloud.AddLoadBalancer(simcloud.Spec{Project: "other"}).ID)
	}
	for _, l := range must(connect(cloud).LoadBalancers(t.Context(), lb.Routine, cloud.Project("other").ID)) {
		got = append(got, l.ID)
	}
	slices.Sort(want)
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestWritesAreClassified(t *testing.T) {
	https := lb.Step{Action: lb.CreateMonitor, Monitor: lb.Monitor{Settings: lb.Settings{
		Probe: lb.Probe{Type: lb.HTTPS, Path: "/readyz", ExpectedCodes: "200"}, Timing: lb.CAPODefault().Timing,
	}}}
	unmonitor := func(l *simcloud.LoadBalancer) { l.Edit(func(s *simcloud.State) { s.Pool().Monitor = nil }) }
	for name, c := range map[string]struct {
		provider string
		prepare  func(*simcloud.Cloud, *simcloud.LoadBalancer)
		kind     error
		text     string
	}{
		"second monitor": {"", func(*simcloud.Cloud, *simcloud.LoadBalancer) {}, lb.ErrConflict, "already has a monitor"},
		"busy": {"", func(cloud *simcloud.Cloud, l *simcloud.LoadBalancer) {
			l.Hold(true)
			client := connect(cloud)
			_, _ = client.Send(t.Context(), lb.Routine, must(client.Observe(t.Context(), lb.Routine, l.ID, 0)).Pool, lb.Step{Action: lb.UpdatePool, Tags: []string{}})
			unmonitor(l)
		}, lb.ErrConflict, "another change is under way"},
		"quota": {"", func(cloud *simcloud.Cloud, l *simcloud.LoadBalancer) {
			unmonitor(l)
			cloud.EditProject(simcloud.DefaultProject, func(p *simcloud.Project) { p.MonitorQuota = 0 })
		}, lb.ErrQuota, "quota"},
		"policy": {"", func(cloud *simcloud.Cloud, _ *simcloud.LoadBalancer) {
			cloud.EditProject(simcloud.DefaultProject, func(p *simcloud.Project) { p.Forbidden = true })
		}, lb.ErrDenied, "load-balancer_member"},
		"unsupported": {"ovn", func(_ *simcloud.Cloud, l *simcloud.LoadBalancer) { unmonitor(l) }, lb.ErrRefused, "HTTP 501"},
	} {
		cloud := simcloud.New(simcloud.Options{})
		l := cloud.AddLoadBalancer(simcloud.Spec{Provider: c.provider})
		c.prepare(cloud, l)
		_, err := connect(cloud).Send(t.Context(), lb.Routine, lb.Pool{ID: l.PoolID}, https)
		if !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.text) {
			t.Errorf("%s: got %v; want %v with %q", name, err, c.kind, c.text)
		}
	}
}

func TestUpdateClearsWhatIsNotWanted(t *testing.T) {
	wanted := lb.Settings{Probe: lb.Probe{Type: lb.HTTPS, Path: "/readyz", ExpectedCodes: "200"}, Timing: lb.Timing{Delay: 5, Timeout: 4, MaxRetries: 2, MaxRetriesDown: 2}}
	odd := lb.Settings{Probe: lb.Probe{Type: lb.HTTPS, Path: "/", ExpectedCodes: "200,401", Method: "HEAD", HTTPVersion: "1.1", DomainName: "a.invalid"}, Timing: lb.CAPODefault().Timing}
	cloud := simcloud.New(simcloud.Options{})
	l, client := cloud.AddLoadBalancer(simcloud.Spec{Monitor: &odd}), connect(cloud)
	for _, settings := range []lb.Settings{wanted, odd} {
		pool := must(client.Observe(t.Context(), lb.Routine, l.ID, 0)).Pool
		if _, err := client.Send(t.Context(), lb.Routine, pool, lb.Step{Action: lb.UpdateMonitor, Monitor: lb.Monitor{Settings: settings}}); err != nil {
			t.Fatal(err)
		}
		if got := must(client.Observe(t.Context(), lb.Routine, l.ID, 0)).Pool.Monitor.Settings; got != settings {
			t.Errorf("got %s, want %s", got, settings)
		}
	}
}

func TestOneTokenForEachLifetime(t *testing.T) {
	cloud := simcloud.New(simcloud.Options{})
	l, clouds := cloud.AddLoadBalancer(simcloud.Spec{}), NewClouds(Options{RequestsPerSecond: 1e6, Transport: cloud})
	held := must(clouds.Client(simCredentials(cloud)))
	for lifetimes := 1; lifetimes <= 2; lifetimes++ {
		var readers sync.WaitGroup
		for range 20 {
			readers.Go(func() {
				client := must(clouds.Client(simCredentials(cloud)))
				if _, err := client.LoadBalancer(t.Context(), lb.Routine, l.ID); err != nil || client != held {
					t.Errorf("shared: %t, error: %v", client == held, err)
				}
			})
		}
		readers.Wait()
		if n := cloud.Counts()[simcloud.RouteToken]; n != lifetimes {
			t.Errorf("%d tokens in %d lifetimes", n, lifetimes)
		}
		cloud.ExpireTokens()
	}
}

func TestAWrongPasswordBorrowsNoTokenAndLocksNoAccount(t *testing.T) {
	cloud := simcloud.New(simcloud.Options{})
	l, clouds := cloud.AddLoadBalancer(simcloud.Spec{}), NewClouds(Options{RequestsPerSecond: 1e6, Transport: cloud})
	creds := simCredentials(cloud)
	owner := must(clouds.Client(creds))
	must(owner.LoadBalancer(t.Context(), lb.Routine, l.ID))
	creds.Password = "a-wrong-guess"
	other := must(clouds.Client(creds))
	for range 10 {
		if _, err := other.LoadBalancer(t.Context(), lb.Routine, l.ID); !errors.Is(err, lb.ErrDenied) || strings.Contains(err.Error(), creds.Password) {
			t.Fatalf("got %v", err)
		}
	}
	if n := cloud.Counts()[simcloud.RouteToken]; n != 2 || other.limiter != owner.limiter {
		t.Errorf("%d logins, want 2; one rate limit for the cloud: %t", n, other.limiter == owner.limiter)
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := simcloud.New(simcloud.Options{})
		l, client, start := cloud.AddLoadBalancer(simcloud.Spec{}), connect(cloud), time.Now()
		failRoute(cloud, "GET loadbalancers/ID", 2, simcloud.Fault{Status: http.StatusTooManyRequests, RetryAfter: "7"})
		if _, err := client.LoadBalancer(t.Context(), lb.Routine, l.ID); err != nil || time.Since(start) != 14*time.Second {
			t.Errorf("after %s: %v", time.Since(start), err)
		}
		start = time.Now()
		failRoute(cloud, "PUT pools/ID", 1, simcloud.Fault{Status: http.StatusTooManyRequests, RetryAfter: "86400"})
		_, err := client.Send(t.Context(), lb.Routine, lb.Pool{ID: l.PoolID}, lb.Step{Action: lb.UpdatePool, Tags: []string{"x"}})
		if !errors.Is(err, lb.ErrConflict) || time.Since(start) != maxRetryAfter || len(cloud.Writes()) != 1 {
			t.Errorf("after %s and %d writes: %v", time.Since(start), len(cloud.Writes()), err)
		}
	})
}

func TestAWriteWithNoReplyIsNotSentAgain(t *testing.T) {
	for _, fault := range []simcloud.Fault{{Drop: true, AfterEffect: true}, {Status: 503, AfterEffect: true}, {Delay: simcloud.Forever}} {
		synctest.Test(t, func(t *testing.T) {
			cloud := simcloud.New(simcloud.Options{})
			l, sent := cloud.AddLoadBalancer(simcloud.Spec{}), 0
			cloud.SetHook(func(r simcloud.Request) simcloud.Fault {
				if !r.IsWrite() {
					return simcloud.Fault{}
				}
				sent++
				return fault
			})
			start := time.Now()
			_, err := connect(cloud).Send(t.Context(), lb.Routine, lb.Pool{ID: l.PoolID}, lb.Step{Action: lb.UpdatePool, Tags: []string{"x"}})
			if err == nil || errors.Unwrap(errors.Unwrap(err)) != nil || sent != 1 || time.Since(start) > requestTimeout {
				t.Errorf("%+v: sent %d times in %s: %v", fault, sent, time.Since(start), err)
			}
		})
	}
}

func TestRefreshSeesOnlyStatuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := simcloud.New(simcloud.Options{})
		l, client := cloud.AddLoadBalancer(simcloud.Spec{}), connect(cloud)
		before := must(client.Observe(t.Context(), lb.Routine, l.ID, 0))
		l.SetAnswer(simcloud.Refused, 0)
		time.Sleep(time.Minute)
		after, same, err := client.Refresh(t.Context(), lb.Routine, before)
		if err != nil || !same || after.Pool.Count(lb.Member.Failing) != 1 || before.Pool.Count(lb.Member.Failing) != 0 {
			t.Errorf("same %t, error %v, members %v", same, err, after.Pool.Members)
		}
		l.RemoveMember(0)
		l.AddMember(simcloud.MemberSpec{Machine: "new"})
		if _, same, _ := client.Refresh(t.Context(), lb.Routine, after); same {
			t.Error("a replaced member went unnoticed")
		}
	})
}

func TestOverQuotaOnlyAboveIt(t *testing.T) {
	cloud := simcloud.New(simcloud.Options{})
	l := cloud.AddLoadBalancer(simcloud.Spec{AdditionalPorts: []int{9345}})
	for quota, want := range map[int]bool{-1: false, 2: false, 1: true} {
		cloud.EditProject(simcloud.DefaultProject, func(p *simcloud.Project) { p.MonitorQuota = quota })
		if got := must(connect(cloud).OverQuota(t.Context(), lb.Routine, l.ProjectID)); got != want {
			t.Errorf("2 monitors, quota %d: got %t", quota, got)
		}
	}
}

func TestACloudThatIgnoresFilters(t *testing.T) {
	cloud := simcloud.New(simcloud.Options{NoFiltering: true, PageSize: 2})
	var all []*simcloud.LoadBalancer
	for i := range 3 {
		all = append(all, cloud.AddLoadBalancer(simcloud.Spec{Name: fmt.Sprint("lb-", i), AdditionalPorts: []int{9345}}))
	}
	client := connect(cloud)
	for _, l := range all {
		s := must(client.Observe(t.Context(), lb.Routine, must(client.Find(t.Context(), l.Name)).ID, 0))
		if own := l.State().Pool(); s.Pool.ID != own.ID || s.Pool.Monitor.ID != own.Monitor.ID || s.ListenerID != own.Listener.ID || len(s.OtherTimings) != 1 {
			t.Errorf("%s was read as %+v", l.Name, s)
		}
	}
}

func TestAMemberThatIsCheckedElsewhere(t *testing.T) {
	for w, want := range map[*wireMember]bool{
		{Address: "a", Port: 1}: false, {Address: "a", Port: 1, MonitorAddress: "a", MonitorPort: 1}: false,
		{Address: "a", Port: 1, MonitorPort: 2}: true, {Address: "a", Port: 1, MonitorAddress: "b"}: true,
	} {
		if got := w.value().CheckedElsewhere; got != want {
			t.Errorf("%+v: got %t", *w, got)
		}
	}
}
