package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/fleet"
	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/health"
)

// subject is a cluster that a command is about, with what a controller says of it.
type subject struct {
	cluster capo.Cluster
	// hidden is why the user may not read the cluster's own objects. If it is set, cluster has only a name.
	hidden error
	// object and guard are nil for a cluster without a status object.
	object *health.Status
	guard  *gate.Result
}

// guarded reports whether a running controller stands behind the status object.
func (s subject) guarded() bool { return s.guard != nil && s.guard.Status == gate.Pass }

// guardCheck returns the check Guarded: a controller must be running, and its mode must let it guard the probe.
func (s subject) guardCheck() *gate.Result {
	switch {
	case !s.guarded():
		return s.guard
	case s.object.Stopped():
		return &gate.Result{Name: gate.Guarded, Status: gate.Warn, Message: s.object.Message}
	}
	return cmp.Or(s.object.UnguardedWarning(), s.guard)
}

// subjects returns the clusters that the flags choose. With objectsWillDo, a user who
// may read only the status objects gets the clusters that have one.
func (j *job) subjects(ctx context.Context, objectsWillDo bool) ([]subject, error) {
	clusters, err := j.clusters(ctx)
	filter := j.targets.filter
	hidden := objectsWillDo && apierrors.IsForbidden(err) && filter.Selector+filter.ClusterSelector+filter.WatchFilter == ""
	if err != nil && !hidden {
		return nil, j.withRescue(err)
	}
	objects, objectsErr := j.statusObjects(ctx)
	if objectsErr != nil && objectsWillDo {
		return nil, objectsErr
	}
	if objectsErr != nil { // the command does not go by them
		j.warn("cannot tell whether a controller is running: " + objectsErr.Error())
	}
	if hidden {
		if clusters = j.clustersWith(objects); len(clusters) == 0 {
			return nil, err
		}
	}
	byKey, guards := map[string]*health.Status{}, map[health.Lease]*gate.Result{}
	for _, o := range objects {
		byKey[o.Key()] = &o.Status
	}
	subjects := make([]subject, len(clusters))
	for i, c := range clusters {
		s := subject{cluster: c, hidden: err, object: byKey[fleet.Name(c)]}
		if s.object != nil {
			lease := s.object.Lease
			if guards[lease] == nil {
				guards[lease] = new(j.objects.Guarded(ctx, lease))
			}
			s.guard = guards[lease]
		}
		subjects[i] = s
	}
	return subjects, nil
}

func (j *job) statusObjects(ctx context.Context) ([]*health.Object, error) {
	if j.objects == nil {
		return nil, nil
	}
	return j.objects.List(ctx, j.targets.filter.Namespace)
}

// clustersWith returns the chosen clusters by their objects alone, or none if a named one has no object.
func (j *job) clustersWith(objects []*health.Object) []capo.Cluster {
	var clusters []capo.Cluster
	for _, o := range objects {
		if len(j.targets.names) == 0 || slices.Contains(j.targets.names, o.Name) {
			clusters = append(clusters, capo.Cluster{Namespace: o.Namespace, Name: o.Name, LoadBalancerID: o.Status.LoadBalancer.ID})
		}
	}
	if len(clusters) < len(j.targets.names) {
		return nil
	}
	return clusters
}

func (j *job) clusters(ctx context.Context) ([]capo.Cluster, error) {
	if len(j.targets.names) > 0 {
		return j.namedClusters(ctx)
	}
	clusters, err := j.source.List(ctx)
	switch namespace := j.targets.filter.Namespace; {
	case err != nil || len(clusters) > 0:
	case j.targets.chosenByHand():
		j.warn("no load balancer has such a name or tag")
	case j.targets.all:
		j.warn("no load balancer is named k8s-clusterapi-cluster-NAMESPACE-NAME-kubeapi")
	case namespace != "":
		j.warn(fmt.Sprintf("no cluster found in namespace %q; -A looks in all", namespace))
	default:
		j.warn("no cluster found")
	}
	return clusters, err
}

// namedClusters fails if any is missing, so that a misspelt name changes nothing, and passes no gate.
func (j *job) namedClusters(ctx context.Context) ([]capo.Cluster, error) {
	var clusters []capo.Cluster
	source := j.source.(fleet.Kubernetes) // a name goes with no other
	for _, name := range j.targets.names {
		source.Filter.Name = name
		found, err := source.List(ctx)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("namespace %q has no cluster %q with a load balancer that CAPO manages", source.Filter.Namespace, name)
		}
		clusters = append(clusters, found...)
	}
	return clusters, nil
}
