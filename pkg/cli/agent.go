package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/lbhealth/lbhealth/pkg/agent"
	"github.com/lbhealth/lbhealth/pkg/route"
)

type agentFlags struct {
	address, endpoint, kubeadmConfig, podLogs string
	port                                      uint16
}

func newAgentCommand() *cobra.Command {
	var a agentFlags
	cmd := &cobra.Command{
		Use: "agent", Short: "On a control-plane node, move clients off an API server that cannot serve", Args: cobra.NoArgs,
		Long: `The agent runs as a DaemonSet on a workload cluster's control-plane nodes. It resets the connections that
other hosts hold to the node's API server once its etcd member is removed, or while it alone keeps failing /readyz.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := a.options()
			if err != nil {
				return err
			}
			options.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			return agent.Run(cmd.Context(), options)
		},
	}
	f := cmd.Flags()
	f.StringVar(&a.address, "address", "127.0.0.1", "an `IP` address on which this node's API server listens")
	f.Uint16Var(&a.port, "port", 0, "that server's `port` (default: the endpoint's, or 6443)")
	f.StringVar(&a.endpoint, "endpoint", "", "the cluster's `host[:port]`, which shows whether another server is ready")
	f.StringVar(&a.kubeadmConfig, "kubeadm-config", "", "kubeadm's ClusterConfiguration `file`, which gives the endpoint if --endpoint does not; it may be absent")
	f.StringVar(&a.podLogs, "pod-logs", "/var/log/pods", "the kubelet's `directory` of logs, among which is etcd's")
	return cmd
}

func (a agentFlags) options() (o agent.Options, err error) {
	const usualPort = 6443
	address, err := netip.ParseAddr(a.address)
	if err != nil {
		return o, fmt.Errorf("--address: %q is no IP address", a.address)
	}
	if a.endpoint != "" {
		if o.Endpoint, err = route.Parse(a.endpoint); err != nil {
			return o, fmt.Errorf("--endpoint %w", err)
		}
	} else if o.Endpoint, err = agent.EndpointIn(a.kubeadmConfig); err != nil {
		return o, fmt.Errorf("--kubeadm-config: %w", err)
	}
	// CAPO gives the members the listener's port.
	o.Endpoint = route.WithPort(o.Endpoint, int(cmp.Or(a.port, usualPort)))
	_, text, _ := net.SplitHostPort(o.Endpoint)        // with no endpoint there is no port
	endpointPort, _ := strconv.ParseUint(text, 10, 16) // and it is zero
	o.Server, o.PodLogs = netip.AddrPortFrom(address, cmp.Or(a.port, uint16(endpointPort), usualPort)), a.podLogs
	return o, nil
}
