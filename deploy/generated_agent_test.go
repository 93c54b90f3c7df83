package deploy_test

import (
	"testing"

	"github.com/lbhealth/lbhealth/pkg/agent"
)

func TestGeneratedAgentManifests(t *testing.T) {
	for _, path := range []string{"agent.yaml", "chart/files/agent.yaml"} {
		keepFresh(t, path, []byte(agent.DaemonSet("lbhealth:dev")))
	}
}
