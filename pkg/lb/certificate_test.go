package lb

import "testing"

func TestMemberShowing(t *testing.T) {
	pool := Pool{Name: "api", Members: []Member{
		{ID: "a", Name: "api-cp-1", Address: "10.0.0.1"},
		{ID: "b", Name: "api-cp-10", Address: "10.0.0.2"},
		{ID: "c", Name: "api-cp-3", Address: "FD00::3"},
	}}
	all := []string{"10.0.0.1", "10.0.0.2", "fd00::3"}
	for name, tc := range map[string]struct {
		addresses, names []string
		want             string
	}{
		"kubeadm's":                         {[]string{"10.96.0.1", "10.0.0.1"}, []string{"cp-1", "kubernetes"}, "a"},
		"a node with another name":          {[]string{"10.0.0.2"}, []string{"host"}, "b"},
		"IPv6":                              {[]string{"fd00::3"}, nil, "c"},
		"an address of another network":     {[]string{"192.168.0.9"}, []string{"cp-10.novalocal"}, "b"},
		"certSANs with every address":       {all, []string{"cp-1"}, "a"},
		"one certificate for all":           {all, []string{"cp-1", "cp-10", "cp-3"}, ""},
		"an address and a name that differ": {[]string{"10.0.0.1"}, []string{"cp-3"}, ""},
		"a stranger":                        {[]string{"10.9.9.9"}, []string{"kubernetes"}, ""},
	} {
		if m, found := pool.MemberShowing(Certificate{Addresses: tc.addresses, Names: tc.names}); m.ID != tc.want || found != (tc.want != "") {
			t.Errorf("%s: got %q, want %q", name, m.ID, tc.want)
		}
	}
}
