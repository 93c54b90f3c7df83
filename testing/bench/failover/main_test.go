package main

import (
	"context"
	"errors"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAnErrorCostsOnlyItsScenario(t *testing.T) {
	planned := []scenario{{name: "frozen"}, {name: "frozen"}, {name: "slow"}}
	var tried []string
	try := func(_ context.Context, s scenario) (trial, error) {
		tried = append(tried, s.name)
		if s.name == "frozen" {
			return trial{}, errors.New("the server exited")
		}
		return passing(s.name).Trials[0], nil
	}
	path := filepath.Join(t.TempDir(), "results.json")
	var saved results
	if err := inTurn(func() error { return playAll(t.Context(), planned, try, &results{}, path) }, func() error { return saved.load(path) }); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"frozen", "slow"}, tried); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"all: frozen: trials that ended in an error"}, misses(&saved)); diff != "" {
		t.Error(diff)
	}
}

func TestAnInterruptEndsTheRun(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	try := func(context.Context, scenario) (trial, error) {
		interrupt()
		return trial{}, ctx.Err()
	}
	var r results
	err := playAll(ctx, []scenario{{name: "frozen"}, {name: "slow"}}, try, &r, filepath.Join(t.TempDir(), "results.json"))
	if !errors.Is(err, context.Canceled) || len(r.Broken) > 0 {
		t.Errorf("got %v, and broken trials %v", err, r.Broken)
	}
}
