package incident

import (
	"slices"

	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Outcome sums up the incidents in one mode that a load balancer could have shortened: a server failed while another was well.
type Outcome struct {
	Mode      lb.Mode `json:"mode"`
	Incidents int     `json:"incidents"`
	// The medians are nil without such an incident. That of the loss leaves out those in which the API went down as well.
	InRotationSeconds *float64 `json:"medianInRotationSeconds"`
	LostSeconds       *float64 `json:"medianLostSeconds"`
}

// Compare returns the outcome under observe, and then that under enforce.
func Compare(all []Incident) []Outcome {
	var outcomes []Outcome
	for _, mode := range []lb.Mode{lb.Observe, lb.Enforce} {
		var inRotation, lost []float64
		for _, i := range all {
			if i.Mode != mode || i.InRotationSeconds == nil {
				continue
			}
			inRotation = append(inRotation, *i.InRotationSeconds)
			if i.LostSeconds != nil && i.API != gate.Down && !i.Lasts() && !i.Interrupted {
				lost = append(lost, *i.LostSeconds)
			}
		}
		outcomes = append(outcomes, Outcome{mode, len(inRotation), median(inRotation), median(lost)})
	}
	return outcomes
}

func median(values []float64) *float64 {
	if len(values) == 0 {
		return nil
	}
	slices.Sort(values)
	return tenths((values[(len(values)-1)/2] + values[len(values)/2]) / 2)
}
