// Package incident keeps the story of each time that a cluster's API was degraded or down. It does no I/O.
//
// +kubebuilder:validation:Optional
package incident

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Incident is a time for which the API was degraded or down. Trouble that returns within a minute belongs to the same one.
type Incident struct {
	Start metav1.Time `json:"start"`
	// When no new connection was served any more. It is absent if the API was only degraded.
	DownAt metav1.Time `json:"downAt,omitzero"`
	// Absent while it lasts.
	End metav1.Time `json:"end,omitzero"`
	// No controller watched a part of it, so its end and its figures may be wrong.
	Interrupted bool `json:"interrupted,omitempty"`
	// The API at its worst: degraded or down.
	API gate.APIState `json:"api"`
	// What was wrong then, such as the checks of /readyz that failed.
	Cause string `json:"cause"`
	// Those whose servers failed.
	Machines []string `json:"machines,omitempty"`
	// lbhealth's mode at the start: observe or enforce.
	Mode lb.Mode `json:"mode,omitempty"`
	// What lbhealth did or met, oldest first.
	Actions []Action `json:"actions,omitempty"`
	// The time that clients lost, weighted by the share of new connections that failed. Absent if lbhealth had no route to the endpoint.
	LostSeconds *float64 `json:"lostSeconds,omitempty"`
	// The longest that a failing server got new connections while another was well. Absent if that was not seen.
	InRotationSeconds *float64 `json:"inRotationSeconds,omitempty"`
}

// Action is a write, at the time that it was sent, or something that kept lbhealth from acting.
type Action struct {
	At      metav1.Time `json:"at"`
	Reason  lb.Reason   `json:"reason"`
	Message string      `json:"message"`
}

// Lasts reports whether the incident has yet to end.
func (i Incident) Lasts() bool { return i.End.IsZero() }
