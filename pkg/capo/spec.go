package capo

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	fieldManager = "lbhealth"
	// unknownManager owns a field that is set but that managedFields does not list.
	unknownManager = "an unrecorded manager"
	// The API server gives this manager every field of an object that has no managedFields, at its next apply.
	placeholderManager = "before-first-apply"
	// topologyManager writes the objects of a ClusterClass.
	topologyManager = "capi-topology"
	// In this annotation CAPO 0.15 saves the whole object at each write in v1beta1, and
	// lays it over the live one at each read in v1beta1. So the next such write undoes ours.
	conversionAnnotation = "cluster.x-k8s.io/conversion-data"
)

// timingFields names a Timing's numbers as the monitor block does.
func timingFields(t *lb.Timing) map[string]*int {
	return map[string]*int{"delay": &t.Delay, "timeout": &t.Timeout, "maxRetries": &t.MaxRetries, "maxRetriesDown": &t.MaxRetriesDown}
}

func parseSpec(u *unstructured.Unstructured, d dialect) (*lb.Spec, lb.Custody) {
	spec, custody := &lb.Spec{Timing: lb.CAPODefault().Timing}, lb.Custody{Adopted: true}
	block := get[map[string]any](u.Object, d.monitor()...)
	versions, unclaimed, placeholder := map[string]string{}, false, false
	for name, number := range timingFields(&spec.Timing) {
		value, set := field[int64](block, name)
		if !set {
			custody.Adopted = false
			continue
		}
		// CAPO takes 0 for absent.
		*number = cmp.Or(int(value), *number)
		m := managersOf(u, name)
		maps.Copy(versions, m.others)
		spec.Ours, custody.Adopted = spec.Ours || m.ours, custody.Adopted && len(m.others) > 0
		unclaimed, placeholder = unclaimed || !m.ours && len(m.others) == 0, placeholder || m.placeholder
	}
	owners := slices.Sorted(maps.Keys(versions))
	switch {
	case len(owners) > 0:
		spec.Owner, custody.Version = lb.Printable(strings.Join(owners, ", ")), versions[owners[0]]
		custody.PartlyOrphaned = unclaimed
	case unclaimed || placeholder:
		spec.Owner, custody.Orphaned = unknownManager, true
	}
	custody.Copied = strings.Contains(get[string](u.Object, "metadata", "annotations", conversionAnnotation), `"monitor":`)
	return spec, custody
}

// managers are those of one field.
type managers struct {
	ours, placeholder bool
	// others holds the version that each other manager writes, by its name.
	others map[string]string
}

// managersOf looks for a field of the monitor block under every version's path,
// because an entry keeps the version that its manager last wrote. The server
// cannot be relied on to see such a conflict: CAPO's conversion can hide it.
func managersOf(u *unstructured.Unstructured, name string) managers {
	m := managers{others: map[string]string{}}
	for _, entry := range objectsAt(u.Object, "metadata", "managedFields") {
		for version, d := range dialects {
			owned := get[map[string]any](entry, "fieldsV1")
			for _, step := range append(d.monitor(), name) {
				owned = get[map[string]any](owned, "f:"+step)
			}
			switch manager := get[string](entry, "manager"); {
			case owned == nil:
			case manager == fieldManager && entry["operation"] == string(metav1.ManagedFieldsOperationApply):
				m.ours = true
			case manager == placeholderManager:
				m.placeholder = true
			default:
				m.others[cmp.Or(manager, unknownManager)] = version
			}
		}
	}
	return m
}

// manifest returns the OpenStackCluster in this version, with nothing in it but the timings, if any.
func (c Cluster) manifest(version string, t *lb.Timing) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetAPIVersion(path.Join(infrastructureGroup, version))
	u.SetKind(c.Object.Kind)
	u.SetNamespace(c.Object.Namespace)
	u.SetName(c.Object.Name)
	if t != nil {
		for name, number := range timingFields(t) {
			// This fails only where the path crosses something other than a map.
			_ = unstructured.SetNestedField(u.Object, int64(*number), append(dialects[version].monitor(), name)...)
		}
	}
	return u
}

// version is the one that the OpenStackCluster was read in.
func (c Cluster) version() string { return c.Object.GroupVersionKind().Version }

// SpecYAML returns what the owner of the timings has to commit to set these, in the version that it writes:
// a part of the OpenStackCluster to merge in, or where a ClusterClass sets them, a JSON patch for the class.
func (c Cluster) SpecYAML(t lb.Timing) string {
	version := cmp.Or(c.Custody.Version, c.version())
	if c.Spec != nil && slices.Contains(strings.Split(c.Spec.Owner, ", "), topologyManager) {
		return classPatch(version, t)
	}
	text, _ := yaml.Marshal(c.manifest(version, &t).Object) // strings and numbers always encode
	return string(text)
}

// JSON Patch cannot append to a list that is absent, and has no "if". So starting the list is left
// to the reader, behind a test that fails on a class that has patches to lose.
const classPatchHeading = `# A JSON patch that appends to the ClusterClass's patches. Give it to Kustomize, or to:
#   kubectl patch clusterclass NAME --field-manager=operator --type=json --patch-file FILE
# If the class has no patches yet, uncomment the next two lines.
#- {op: test, path: /spec/patches, value: null}
#- {op: add, path: /spec/patches, value: []}
`

// classPatch returns a JSON patch that makes a ClusterClass set the timings in its OpenStackClusterTemplate.
// It must not be a part of the class to merge in: a merge replaces the whole list of patches.
func classPatch(version string, t lb.Timing) string {
	type object = map[string]any
	definition := object{
		"selector": object{
			"apiVersion": path.Join(infrastructureGroup, version), "kind": "OpenStackClusterTemplate",
			"matchResources": object{"infrastructureCluster": true},
		},
		"jsonPatches": []object{{"op": "add", "path": "/spec/template/" + strings.Join(dialects[version].monitor(), "/"), "value": t}},
	}
	// Cluster API refuses two patches of one name, and the class may have ours with other timings. The last one wins.
	name := "apiServerMonitor-" + strings.ReplaceAll(t.String(), "/", "-")
	appended := object{"op": "add", "path": "/spec/patches/-", "value": object{"name": name, "definitions": []object{definition}}}
	text, _ := yaml.Marshal([]object{appended}) // strings and numbers always encode
	return classPatchHeading + string(text)
}
