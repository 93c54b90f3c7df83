package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"

	"github.com/lbhealth/lbhealth/testing/kube"
)

// link is a TCP proxy that can be cut: its connections then end, and new ones are refused.
type link struct {
	address, target string
	cut             func()
}

func newLink(target string) (*link, error) {
	address, err := kube.FreeAddress("127.0.0.1")
	if err != nil {
		return nil, err
	}
	l := &link{address: address, target: target}
	return l, l.connect()
}

func (l *link) connect() error {
	listener, err := net.Listen("tcp", l.address)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	l.cut = func() {
		_ = listener.Close()
		cancel()
	}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go l.relay(ctx, near)
		}
	}()
	return nil
}

func (l *link) relay(ctx context.Context, near net.Conn) {
	defer near.Close()
	far, err := net.Dial("tcp", l.target)
	if err != nil {
		return
	}
	defer far.Close()
	ctx, end := context.WithCancel(ctx)
	defer end()
	pump := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // either side's end is the connection's
		end()
	}
	go pump(near, far)
	go pump(far, near)
	<-ctx.Done()
}

// dropPackets drops every packet to and from one HOST:PORT, in an nftables table of its own.
func dropPackets(address string) (undo func() error, err error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	table := fmt.Sprintf("ip lbhealth_failover_%d_%s_%s", os.Getpid(), strings.ReplaceAll(host, ".", "_"), port)
	err = nft(fmt.Sprintf(`table %s {
  chain input {
    type filter hook input priority 0; policy accept;
    ip daddr %s tcp dport %s drop
    ip saddr %[2]s tcp sport %[3]s drop
  }
}`, table, host, port))
	return func() error { return nft("delete table " + table) }, err
}

func nft(script string) error {
	cmd := exec.Command("nft", "-f", "-")
	cmd.Stdin = strings.NewReader(script + "\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("nft: %w: %s", err, out)
	}
	return nil
}
