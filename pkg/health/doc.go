// Package health is the LoadBalancerHealth object, in which the controller says what it
// knows of one cluster. No decision rests on it: it is for kubectl, pipelines and the command line.
//
// Describe turns a reading of a load balancer into a Status, for the controller and for the
// command line alike. The Publisher writes the objects, and the Client reads them.
//
// `make generate` makes the CRD from the types in object.go. Their comments are what `kubectl explain` shows,
// up to a line of three dashes.
//
// +groupName=lbhealth.lbhealth.github.io
// +versionName=v1alpha1
// +kubebuilder:validation:Optional
package health
