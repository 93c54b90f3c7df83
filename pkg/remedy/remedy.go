// Package remedy writes the patches that give a cluster what it lacks for a quiet upgrade. It reads and applies nothing.
//
// Every patch is a JSON patch that appends, since a merge would replace the lists of files, flags and patches that it meets.
package remedy

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/lbhealth/lbhealth/pkg/agent"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Objects are those of one cluster, as the API server has them.
type Objects struct {
	Cluster object
	// Class is nil for a cluster without one, and ControlPlane if that is not kubeadm's.
	Class, ControlPlane object
	// Workers are those whose kubelets lack quick pings.
	Workers []Workers
	// NoAgentSet is set if the namespace is known to lack the agent's ClusterResourceSet.
	NoAgentSet bool
}

// Workers are those of one MachineDeployment.
type Workers struct {
	// Class is their MachineDeployment class, if the ClusterClass makes them.
	Class string
	// Template is their KubeadmConfigTemplate.
	Template object
}

// Wanted is what the cluster should get. It gets quick pings for all of Objects.Workers too.
type Wanted struct {
	Agent bool
	// AgentImage is needed only with NoAgentSet.
	AgentImage string
	OpenReadyz bool
	// ShutdownDelay is the flag's value, or empty.
	ShutdownDelay string
}

// Remedy is what to apply, in this order. The agent comes first, so that it protects the roll-out which the rest sets off.
type Remedy struct {
	Create  []object
	Patches []Patch
	// Notes say what the patches do beyond the obvious, and ByHand what no patch can do.
	Notes, ByHand []string
}

// Patch is a JSON patch for one object.
type Patch struct {
	Target Target
	Ops    []object
}

// Target names an object, as in a Kustomization.
type Target struct {
	Group     string `json:"group"`
	Version   string `json:"version"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func targetOf(o object) Target {
	group, version, _ := strings.Cut(at[string](o, "apiVersion"), "/")
	return Target{group, version, at[string](o, "kind"), at[string](o, "metadata", "namespace"), at[string](o, "metadata", "name")}
}

// builder collects a Remedy.
type builder struct {
	Remedy
	Objects
	// definitions are the parts of the one patch that is appended to the class.
	definitions []any
}

// For returns the remedy for one cluster.
func For(objects Objects, wanted Wanted) Remedy {
	b := &builder{Objects: objects}
	if wanted.Agent {
		b.installAgent(wanted.AgentImage)
	}
	b.quickenPings()
	if wanted.OpenReadyz || wanted.ShutdownDelay != "" {
		b.changeAPIServers(wanted)
	}
	if len(b.definitions) > 0 {
		b.patchClass()
	}
	return b.Remedy
}

func (b *builder) patch(o object, e *editor) {
	if len(e.ops) > 0 {
		b.Patches = append(b.Patches, Patch{targetOf(o), e.ops})
	}
}

func (b *builder) installAgent(image string) {
	cluster := targetOf(b.Cluster)
	switch {
	case !b.NoAgentSet:
	case image != "":
		b.Create = agent.ResourceSet(cluster.Namespace, cluster.Version, image)
	default:
		b.ByHand = append(b.ByHand, fmt.Sprintf(
			"namespace %s has no ClusterResourceSet for the agent: add it to the chart's agent.namespaces, or give --agent-image to have one printed", cluster.Namespace))
	}
	if at[string](b.Cluster, "metadata", "labels", lb.AgentLabel) != lb.AgentBySet {
		e := newEditor(b.Cluster, false)
		e.set(lb.AgentBySet, "metadata", "labels", lb.AgentLabel)
		b.patch(b.Cluster, e)
	}
}

// define adds to the class's patch. made is an object that the class has made from the template to patch.
func (b *builder) define(made object, matchResources object, e *editor) {
	if len(e.ops) == 0 {
		return
	}
	selector := object{"apiVersion": made["apiVersion"], "kind": strings.TrimSuffix(at[string](made, "kind"), "Template") + "Template", "matchResources": matchResources}
	b.definitions = append(b.definitions, object{"selector": selector, "jsonPatches": e.ops})
}

// patchClass appends a patch, as the templates of a class are immutable. Being last, it meets the templates as all
// other patches leave them for this cluster. They may leave them otherwise for another, so it is for this one alone.
func (b *builder) patchClass() {
	cluster, digest := targetOf(b.Cluster), sha256.Sum256(fmt.Append(nil, b.definitions))
	e := newEditor(b.Class, false)
	e.push(object{
		"name":        fmt.Sprintf("lbhealth-%s-%s-%x", cluster.Namespace, cluster.Name, digest[:3]),
		"enabledIf":   fmt.Sprintf("{{ and (eq .builtin.cluster.namespace %q) (eq .builtin.cluster.name %q) }}", cluster.Namespace, cluster.Name),
		"definitions": b.definitions,
	}, "spec", "patches")
	b.patch(b.Class, e)
	b.Notes = append(b.Notes, "The class's new patch is for this cluster alone. Where it starts a list, change that to an append before an earlier patch sets the same list.")
}

// PingsFile is the systemd drop-in that makes a kubelet give up on a silent connection after 15 s. deploy/kubelet-pings has it too.
func PingsFile() map[string]any {
	return file("/etc/systemd/system/kubelet.service.d/20-http2-pings.conf",
		"[Service]\nEnvironment=HTTP2_READ_IDLE_TIMEOUT_SECONDS=10\nEnvironment=HTTP2_PING_TIMEOUT_SECONDS=5\n")
}

func file(path, content string) object {
	return object{"path": path, "owner": "root:root", "permissions": "0644", "content": content}
}

func (b *builder) quickenPings() {
	files := []string{"spec", "template", "spec", "files"}
	hasFiles := func(w Workers) bool { return len(at[[]any](w.Template, files...)) > 0 }
	for i, w := range b.Workers {
		patchedWith := func(other Workers) bool {
			return w.Class != "" && other.Class == w.Class || targetOf(other.Template) == targetOf(w.Template)
		}
		if slices.ContainsFunc(b.Workers[:i], patchedWith) {
			continue
		}
		e := newEditor(w.Template, w.Class != "")
		e.push(PingsFile(), files...)
		switch {
		case w.Class == "":
			b.patch(w.Template, e)
			b.Notes = append(b.Notes, fmt.Sprintf("Running workers do not change. Those that are made from the template %s from now on have quick pings.", targetOf(w.Template).Name))
		case slices.ContainsFunc(b.Workers, func(other Workers) bool { return patchedWith(other) && hasFiles(other) != hasFiles(w) }):
			b.ByHand = append(b.ByHand, fmt.Sprintf("only some workers of class %q have files, so no one patch fits all: add the file of deploy/kubelet-pings to the class", w.Class))
		default:
			b.define(w.Template, object{"machineDeploymentClass": object{"names": []string{w.Class}}}, e)
			b.Notes = append(b.Notes, fmt.Sprintf("This replaces the workers of class %q.", w.Class))
		}
	}
}
