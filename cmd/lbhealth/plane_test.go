package main

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strconv"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// plane VARIABLE adds a load balancer that really passes connections on, to the servers node-0 to node-2.
func addPlane(ts *testscript.TestScript, _ bool, args []string) {
	w := worldOf(ts)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	spec := simcloud.Spec{Port: portOf(listener.Addr().String())}
	for i := range 3 {
		node, address := fmt.Sprint("node-", i), fmt.Sprint("127.0.0.", 11+i)
		server, err := member.Start(address + ":0")
		ts.Check(err)
		ts.Defer(server.Close)
		ts.Check(server.Identify(node))
		w.servers = append(w.servers, server)
		spec.Members = append(spec.Members, simcloud.MemberSpec{Machine: node, Address: address, Port: portOf(server.Address)})
	}
	l := w.cloud.AddLoadBalancer(spec)
	ctx, stop := context.WithCancel(context.Background())
	ts.Defer(stop)
	go l.Serve(ctx, listener)
	w.named[args[0]] = l
	ts.Setenv(args[0], l.ID)
}

func portOf(address string) int { return int(netip.MustParseAddrPort(address).Port()) }

func index(ts *testscript.TestScript, arg string) int {
	i, err := strconv.Atoi(arg)
	ts.Check(err)
	return i
}

// server INDEX MODE sets how one server of the plane behaves.
func setServer(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(worldOf(ts).servers[index(ts, args[0])].Set(member.Mode(args[1])))
}

// share-certificate gives every server of the plane the certificate of node-0.
func shareCertificate(ts *testscript.TestScript, _ bool, _ []string) {
	worldOf(ts).servers.ShareCertificate()
}

// set-aside VARIABLE INDEX leaves a member as the controller leaves an outlier.
func setAside(ts *testscript.TestScript, _ bool, args []string) {
	worldOf(ts).named[args[0]].Edit(func(s *simcloud.State) {
		m := s.Pool().Members[index(ts, args[1])]
		m.Backup, m.Tags = true, append(m.Tags, lb.SetAsideTag)
	})
}
