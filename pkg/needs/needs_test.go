package needs

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/config"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/recovery"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

// prepared returns a cluster that lacks nothing.
func prepared(t *testing.T) Input {
	policy, err := config.Default().Policy(config.Selection{Provider: "amphora", ShutdownDelay: new(15 * time.Second)})
	if err != nil {
		t.Fatal(err)
	}
	wanted := lb.Settings{Probe: lb.Probe{Type: lb.HTTPS, Path: "/readyz", ExpectedCodes: lb.DefaultCodes}, Timing: lb.Timing{Delay: 5, Timeout: 4, MaxRetries: 2, MaxRetriesDown: 2}}
	in := Input{State: lb.Tuned, Policy: policy, Endpoint: recovery.Up, Setup: lb.Setup{AnonymousOn: true, Agent: present, Pings: present}}
	in.Snapshot.ID, in.Snapshot.ConnectTimeout, in.Snapshot.Pool.Monitor = "lb", 5*time.Second, &lb.Monitor{Settings: wanted, Provisioning: lb.Active}
	return in
}

func TestWhatAClusterLacks(t *testing.T) {
	for name, test := range map[string]struct {
		edit          func(*Input)
		want, mention string
	}{
		"nothing":               {func(*Input) {}, "", ""},
		"nor while it rolls":    {func(in *Input) { in.State = lb.Progressing }, "", ""},
		"nor in an outage":      {func(in *Input) { in.Endpoint = recovery.Failing }, "", ""},
		"only observed":         {func(in *Input) { in.State = lb.Observing }, "Monitor=missing", "lbhealth/mode=enforce"},
		"no drain":              {func(in *Input) { in.Policy.Drain = false }, "Monitor=missing", "drain: true"},
		"no route":              {func(in *Input) { in.Endpoint = recovery.Unknown }, "Route=missing", "lbhealth/endpoint"},
		"no request yet":        {func(in *Input) { in.Endpoint = "" }, "Route=", ""},
		"kubeadm's delay of 0":  {func(in *Input) { in.Policy.ShutdownDelay = new(time.Duration) }, "ShutdownDelay=missing", "=15s"},
		"a delay that can do":   {func(in *Input) { in.Policy.ShutdownDelay = new(8 * time.Second) }, "", ""},
		"another control plane": {func(in *Input) { in.Policy.ShutdownDelay, in.Setup.AnonymousOn, in.Open = nil, false, true }, "ShutdownDelay=unknown", "config"},
		"no management cluster": {func(in *Input) { in.Setup = lb.Setup{} }, "Readyz= Agent=unknown Pings=unknown", ""},
		"TCP needs no delay":    {func(in *Input) { in.Policy.Probe, in.Policy.ShutdownDelay = lb.ProbeTCP, new(time.Duration) }, "", ""},
		"still on TCP": {func(in *Input) {
			in.State, in.Reason, in.Snapshot.Pool.Monitor.Settings = lb.Fallback, lb.NoScouts, lb.CAPODefault()
		}, "Monitor=missing", "NoScouts"},
		"hardened, which hides the delay too": {func(in *Input) {
			in.Hardened, in.Policy.ShutdownDelay = true, new(time.Duration)
		}, "Readyz=missing ShutdownDelay=missing", "=15s"},
		"slow timings from Git": {func(in *Input) {
			in.Reason, in.Snapshot.Pool.Monitor.Timing = lb.TimingsOwned, lb.CAPODefault().Timing
		}, "ShutdownDelay=missing", "=35s"},
	} {
		in := prepared(t)
		test.edit(&in)
		in.Wanted, _ = tuning.Solve(in.Policy, tuning.Servers{Hardened: in.Hardened}, in.Snapshot.ConnectTimeout)
		var lacking, messages []string
		for _, need := range Evaluate(in) {
			if need.Status != lb.Present {
				lacking, messages = append(lacking, fmt.Sprint(need.Name, "=", need.Status)), append(messages, need.Message)
			}
		}
		if got := strings.Join(lacking, " "); got != test.want || !strings.Contains(strings.Join(messages, "\n"), test.mention) {
			t.Errorf("%s: got %q %q, want %q with %q", name, got, messages, test.want, test.mention)
		}
	}
}
