package route

import (
	"slices"
	"testing"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

func TestParse(t *testing.T) {
	for typed, want := range map[string]string{
		"api.test": "api.test", " https://api.test:443/\n": "api.test:443", "2001:db8::1": "2001:db8::1", "[2001:db8::1]:6443": "[2001:db8::1]:6443",
		"": "", ":6443": "", "api.test:0": "", "api.test:70000": "", "api.test:https": "", "me@api.test": "", "api.test/readyz": "", "http://api.test": "",
		"a b": "", "a\r\nHost: b": "",
	} {
		if got, err := Parse(typed); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q, %v; want %q", typed, got, err, want)
		}
	}
}

func TestFind(t *testing.T) {
	const public, private = "api.test:6443", "10.6.0.7:6443"
	ofCAPO := lb.Pool{Name: "api", Members: []lb.Member{{Name: "api-node-0", Address: "10.6.0.11"}}}
	ofKOps := lb.Pool{Name: "api", Members: []lb.Member{{Name: "first", Address: "10.6.0.11"}}}
	silence, closed := lb.NoAnswer.Answer(), lb.ConnectionClosed.Answer()
	naming := func(names string) lb.Answer { return lb.Answer{Status: 200, Names: "10.96.0.1 kubernetes " + names} }
	for name, tc := range map[string]struct {
		pool            lb.Pool
		public, private lb.Answer
		want            string
	}{
		"both answer":                    {ofCAPO, naming("api.test"), naming("api.test"), public},
		"an empty pool is an answer":     {ofCAPO, closed, naming("api.test"), public},
		"neither does":                   {ofCAPO, silence, silence, public},
		"the public one is closed to us": {ofCAPO, silence, naming("API.test"), private},
		"a node's name tells too":        {ofCAPO, silence, naming("node-0.internal"), private},
		"another cluster has the VIP":    {ofCAPO, silence, naming("other.test 10.6.0.7 10.6.0.11 node-01"), public},
		"something there closes":         {ofCAPO, silence, closed, public},
		"members without nodes' names":   {ofKOps, silence, naming("10.6.0.11"), private},
	} {
		var r Route
		addresses, answers := []string{public, private}, map[string]lb.Answer{public: tc.public, private: tc.private}
		got := r.Find(addresses, tc.pool, func(address string) []lb.Answer { return []lb.Answer{answers[address]} })
		if picked := r.Pick(addresses); picked != tc.want || !slices.Equal(got, []lb.Answer{answers[tc.want]}) {
			t.Errorf("%s: picked %s, with %+v", name, picked, got)
		}
		if picked := r.Pick([]string{"named.test:443"}); picked != "named.test:443" {
			t.Errorf("%s: it keeps %s, which is no longer known", name, picked)
		}
	}
}
