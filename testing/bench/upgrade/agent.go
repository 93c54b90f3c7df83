package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/testing/kubeadm"
)

const (
	agentContainer = "agent"
	agentStarted   = "watching the API server"
	agentReset     = "reset the connections"
)

// awaitAgents waits until one runs on every control-plane machine.
func (c *cluster) awaitAgents(ctx context.Context) error {
	return onEach(c.planes(), func(m *kubeadm.Machine) error {
		return await(ctx, "the agent on "+m.Name, func() error {
			if len(m.Log(agentContainer, agentStarted)) == 0 {
				return fmt.Errorf("it has not started; its log has %v", m.Log(agentContainer, ""))
			}
			_, err := m.PID(ctx, "lbhealth")
			return err
		})
	})
}

// agentResets returns what the agents have logged of resets.
func (c *cluster) agentResets(since time.Time) (lines []kubeadm.Line) {
	for _, m := range c.pastAndPresent() {
		lines = append(lines, m.Log(agentContainer, agentReset)...)
	}
	return slices.DeleteFunc(lines, func(l kubeadm.Line) bool { return l.At.Before(since) })
}

func countReset(lines []kubeadm.Line) (sum int) {
	for _, line := range lines {
		_, rest, _ := strings.Cut(line.Text, " connections=")
		n := 1 // a line is a reset, even if its number cannot be read
		_, _ = fmt.Sscan(rest, &n)
		sum += n
	}
	return sum
}

// noteRemoval records the times that follow the removal of the old machine's etcd member.
func (o *outcome) noteRemoval(old, witness *kubeadm.Machine, destroyed time.Time) error {
	removed := old.LeftEtcdAt(witness)
	if removed.IsZero() {
		return fmt.Errorf("etcd on %s has not logged the removal of %s", witness.Name, old.Name)
	}
	o.VMEndedAfter = destroyed.Sub(removed).Seconds()
	for _, line := range old.Log(agentContainer, agentReset) {
		if line.At.After(removed.Add(-time.Second)) { // the old member may apply its removal before the witness does
			o.AgentActedAfter = new(line.At.Sub(removed).Seconds())
			break
		}
	}
	return nil
}

// usage is that of one run of an agent.
type usage struct {
	at time.Time
	// workingSet is in bytes, counted as the kubelet does.
	workingSet, cpuNanoseconds float64
}

// usages are by the container's cgroup.
type usages map[string]usage

const readUsage = `group=$(sed -n 's/.*:memory://p' /proc/$1/cgroup) && cd /sys/fs/cgroup &&
echo $group $(cat memory$group/memory.usage_in_bytes cpuacct$group/cpuacct.usage) $(sed -n 's/total_inactive_file//p' memory$group/memory.stat)`

// agentsUsage leaves out the machines that have no agent.
func (c *cluster) agentsUsage(ctx context.Context) usages {
	all := usages{}
	for _, m := range c.planes() {
		pid, err := m.PID(ctx, "lbhealth")
		if err != nil {
			continue
		}
		out, _ := m.Run(ctx, "sh", "-c", readUsage, "sh", pid) // a failure prints nothing
		var group string
		var memory, cpu, inactive float64
		if _, err := fmt.Sscan(out, &group, &memory, &cpu, &inactive); err == nil {
			all[group] = usage{at: time.Now(), workingSet: memory - inactive, cpuNanoseconds: cpu}
		}
	}
	return all
}

// since returns the largest working set, and the highest mean CPU, of the agents that have run all that time.
func (u usages) since(before usages) (mib, millicores float64) {
	for group, now := range u {
		if was, ran := before[group]; ran {
			mib = max(mib, now.workingSet/(1<<20))
			millicores = max(millicores, 1000*(now.cpuNanoseconds-was.cpuNanoseconds)/float64(now.at.Sub(was.at)))
		}
	}
	return mib, millicores
}
