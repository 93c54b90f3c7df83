package lab

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestStatisticsSayWhoIsABackup(t *testing.T) {
	got, err := parseServers(strings.NewReader("# pxname,svname,status,weight,act,bck,\npool,a,UP 1/2,1,1,0,\npool,b,DOWN,1,0,1,\n\n"))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(map[string]HAProxyServer{"a": {Status: "UP 1/2"}, "b": {Status: "DOWN", Backup: true}}, got); diff != "" {
		t.Error(diff)
	}
}
