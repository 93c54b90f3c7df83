package cli

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/lbhealth/lbhealth/pkg/fleet"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/needs"
	"github.com/lbhealth/lbhealth/pkg/remedy"
)

// printRemedy is doctor --patch. It exits with 2 if something is left to do by hand.
func (d *doctor) printRemedy(cmd *cobra.Command, subjects []subject) error {
	management, found := d.source.(fleet.Kubernetes)
	switch {
	case !found:
		return errors.New("--patch changes Cluster API's objects, so it needs the management cluster; name the cluster there")
	case len(subjects) != 1:
		return fmt.Errorf("--patch is for one cluster, and %d were chosen; give its name", len(subjects))
	}
	ctx, s := cmd.Context(), subjects[0]
	objects, err := management.Objects(ctx, s.cluster)
	if err != nil {
		return err
	}
	diagnosed := d.diagnose(ctx, s)
	if diagnosed.Error != "" {
		return fmt.Errorf("%s: %s", diagnosed.Cluster, diagnosed.Error)
	}
	if !diagnosed.lacks(needs.Pings) {
		objects.Workers = nil
	}
	r := remedy.For(objects, remedy.Wanted{
		Agent: diagnosed.lacks(needs.Agent), AgentImage: d.agentImage, OpenReadyz: diagnosed.lacks(needs.Readyz), ShutdownDelay: diagnosed.wanted(needs.ShutdownDelay),
	})
	for _, need := range diagnosed.Needs {
		if need.Status == lb.Missing && (need.Name == needs.Monitor || need.Name == needs.Route) {
			r.ByHand = append(r.ByHand, need.Message)
		}
	}
	if d.output.structured() {
		err = d.output.write(cmd.OutOrStdout(), forKustomize(r))
	} else {
		d.printScript(cmd.OutOrStdout(), diagnosed.Cluster, r)
	}
	for _, task := range r.ByHand {
		d.warn("left to do by hand: " + task)
	}
	if err == nil && len(r.ByHand) > 0 {
		return exitNotAsWanted
	}
	return err
}

func asYAML(value any) string {
	text, _ := yaml.Marshal(value) // it holds only what came as JSON, strings and lists
	return string(text)
}

// forKustomize returns a document whose list "patches" goes into a Kustomization as it is.
func forKustomize(r remedy.Remedy) map[string]any {
	patches := []map[string]any{}
	for _, p := range r.Patches {
		patches = append(patches, map[string]any{"target": p.Target, "patch": asYAML(p.Ops)})
	}
	return map[string]any{
		"create": append([]map[string]any{}, r.Create...), "patches": patches,
		"notes": append([]string{}, r.Notes...), "byHand": append([]string{}, r.ByHand...),
	}
}

func (d *doctor) printScript(w io.Writer, cluster string, r remedy.Remedy) {
	if len(r.Create)+len(r.Patches) == 0 {
		fmt.Fprintf(w, "# %s needs no patch.\n", lb.Printable(cluster))
		return
	}
	fmt.Fprintf(w, "# What %s lacks for a quiet upgrade. Read it, then run it with sh. If Git holds these objects, use -o yaml.\n", lb.Printable(cluster))
	for _, note := range r.Notes {
		fmt.Fprintln(w, "# "+lb.Printable(note))
	}
	fmt.Fprintln(w, "set -e")
	for _, object := range r.Create {
		d.printKubectl(w, object, "create", "--filename=-")
	}
	for _, p := range r.Patches {
		t := p.Target
		d.printKubectl(w, p.Ops, "patch", strings.ToLower(t.Kind)+"."+t.Version+"."+t.Group, t.Name, "--namespace="+t.Namespace, "--type=json", "--patch-file=/dev/stdin")
	}
}

// printKubectl gives the command its input as YAML. Every value in that is indented or has its key, so none can end the here-document.
func (d *doctor) printKubectl(w io.Writer, input any, args ...string) {
	// Flux removes the fields of any manager whose name begins with kubectl.
	args = append(args, "--field-manager=lbhealth-doctor")
	for _, flag := range []string{"--kubeconfig=" + d.targets.kubeconfig, "--context=" + d.targets.context} {
		if !strings.HasSuffix(flag, "=") {
			args = append(args, flag)
		}
	}
	fmt.Fprintf(w, "\nkubectl %s <<'EOF'\n%sEOF\n", shellWords(args), asYAML(input))
}

var plainWord = regexp.MustCompile(`^[\w./:=@-]+$`)

func shellWords(words []string) string {
	words = slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
