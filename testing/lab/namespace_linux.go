package lab

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// visit runs f with this thread in the host's network namespace.
func (h Host) visit(f func() error) error {
	runtime.LockOSThread()
	home, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		runtime.UnlockOSThread()
		return err
	}
	defer home.Close()
	err = h.enter()
	if err == nil {
		err = f()
	}
	if stuck := unix.Setns(int(home.Fd()), unix.CLONE_NEWNET); stuck != nil {
		// The thread stays locked, so that no other goroutine runs on the host.
		return errors.Join(err, fmt.Errorf("leave host %s: %w", h.IP, stuck))
	}
	runtime.UnlockOSThread()
	return err
}

func (h Host) enter() error {
	namespace, err := os.Open(h.namespace)
	if err == nil {
		defer namespace.Close()
		err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
	}
	if err != nil {
		return fmt.Errorf("enter host %s: %w", h.IP, err)
	}
	return nil
}
