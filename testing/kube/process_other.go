//go:build !linux

package kube

import "os/exec"

// dieWithParent needs Linux's parent-death signal.
func dieWithParent(*exec.Cmd) {}
