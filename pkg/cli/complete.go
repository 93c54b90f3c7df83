package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	core "k8s.io/client-go/kubernetes/typed/core/v1"
)

// A shell waits for its completions.
const completeWithin = 5 * time.Second

// completing offers what find returns, less what the command line has already. An error offers nothing.
func completing(find func(context.Context, *cobra.Command) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completeWithin)
		defer cancel()
		found, err := find(ctx, cmd)
		if err != nil {
			cobra.CompDebugln(err.Error(), false)
		}
		slices.Sort(found)
		unwanted := func(word string) bool { return !strings.HasPrefix(word, typed) || slices.Contains(args, word) }
		return slices.DeleteFunc(slices.Compact(found), unwanted), cobra.ShellCompDirectiveNoFileComp
	}
}

func (t *targetFlags) completeFlags(cmd *cobra.Command) {
	// These fail only for an unknown flag.
	_ = cmd.RegisterFlagCompletionFunc("context", withoutArgs(completing(t.contexts)))
	_ = cmd.RegisterFlagCompletionFunc("namespace", withoutArgs(completing(t.namespaces)))
}

// withoutArgs is for a flag's value, which may well be a cluster's name too.
func withoutArgs(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return complete(cmd, nil, typed)
	}
}

func (t *targetFlags) contexts(context.Context, *cobra.Command) ([]string, error) {
	raw, err := t.kubeLoader().RawConfig()
	return slices.Collect(maps.Keys(raw.Contexts)), err
}

func (t *targetFlags) namespaces(ctx context.Context, _ *cobra.Command) ([]string, error) {
	cfg, err := t.kubeLoader().ClientConfig()
	if err != nil {
		return nil, err
	}
	client, err := core.NewForConfig(cfg)
	if err != nil {
		return nil, err
	}
	list, err := client.Namespaces().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, namespace := range list.Items {
		names = append(names, namespace.Name)
	}
	return names, nil
}

func (j *job) clusterNames(ctx context.Context, cmd *cobra.Command) ([]string, error) {
	if firstChanged(cmd, cloudFlags) != "" || j.targets.allNamespaces {
		return nil, nil // a name would be refused
	}
	if err := j.prepare(cmd, nil); err != nil {
		return nil, err
	}
	subjects, err := j.subjects(ctx, true)
	var names []string
	for _, s := range subjects {
		names = append(names, s.cluster.Name)
	}
	return names, err
}
