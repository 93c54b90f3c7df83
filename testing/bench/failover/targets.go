package main

import (
	"fmt"
	"slices"
)

// target limits a quantity in one scenario, or with none in all.
type target struct {
	scenario   string
	quantity   quantity
	contenders []string
	limit      limit
}

// limit is a share of a rival's figure, or with no rival a fixed amount.
type limit struct {
	amount float64
	rival  string
	// aim is a lower share to tune toward. Falling short of it is no miss.
	aim float64
	// sampling is how much each trial may add to the rival's figure by chance alone.
	sampling float64
}

var (
	onHTTPS         = []string{ours}
	onBoth          = []string{ours, oursOnTCP}
	allMeasured     = []string{ours, oursOnTCP, capo}
	withBothOptions = []string{ours}
	onOVN           = []string{ours, timingsAlone}

	none           = limit{}
	fewOfCAPOs     = limit{amount: 0.12, rival: capo, aim: 0.07}
	fewWhenFrozen  = limit{amount: 0.15, rival: capo}
	fewOnOVN       = limit{amount: 0.15, rival: capo}
	likeCAPOs      = limit{amount: 1, rival: capo}
	likeOpenShifts = limit{amount: 1, rival: openShift}
	twoSeconds     = limit{amount: 2}

	// Each load balancer has its own client, and they do not send at the same instants.
	// So the same outage can catch one more request of either, at its start and at its end.
	likeCAPOsButForSampling = limit{amount: 1, rival: capo, sampling: 2}
	// A vanished host is left to the monitor, which is predicted to eject it within 20 s, or on TCP within CAPO's 45 s.
	monitorsBound = limit{amount: 20 + allowance.Seconds()}
	boundOnTCP    = limit{amount: 45 + allowance.Seconds()}
	// OVN's monitor is predicted to readmit a member within 20 s. The rest is for enabling one
	// that was disabled, and for OVN's hash to send it a request.
	returnOnOVN = limit{amount: 20 + 10}
)

// A TCP monitor admits a server that is still starting, so planned changes are free of failures only on HTTPS.
var amphoraTargets = []target{
	{"takeover", failed, onBoth, none},
	{"replace", failed, onHTTPS, none},
	{"replace", slowestDrainRequest, onHTTPS, limit{amount: 1}},
	{"restart", failed, onHTTPS, none},

	{"etcd-lost", failed, onBoth, fewOfCAPOs},
	{"etcd-lost", failed, onHTTPS, likeOpenShifts},
	{"etcd-lost", measurementError, allMeasured, twoSeconds},

	{"frozen", failed, onBoth, fewWhenFrozen},
	{"frozen", failed, onHTTPS, likeOpenShifts},
	{"frozen", measurementError, allMeasured, twoSeconds},

	{"vanish", failed, onBoth, none},
	{"vanish", setAside, onBoth, none},
	{"vanish", longestInRotation, onHTTPS, monitorsBound},
	{"vanish", longestInRotation, []string{oursOnTCP}, boundOnTCP},
	{"vanish", inRotation, onHTTPS, likeOpenShifts},
	{"vanish", crossingTime(readmit), onHTTPS, limit{amount: 1.0 / 4, rival: capo}},
	{"vanish", crossingTime(readmit), onHTTPS, likeOpenShifts},
	{"vanish", measurementError, allMeasured, twoSeconds},

	{"etcd-stall", setAside, onBoth, none},
	{"etcd-stall", emptyPool, onBoth, none},
	{"etcd-stall", failed, onBoth, likeCAPOs},

	{"slow", setAside, onBoth, none},
	{"slow", emptyPool, onBoth, none},
	{"slow", failed, onBoth, likeCAPOs},

	{"shared-fault", failed, onBoth, none},
	{"shared-fault", leftChanged, onBoth, none},
	{"hardening", failed, onHTTPS, none},
	{"hardened-start", failed, onBoth, likeCAPOs},
	{"lone", failed, onBoth, likeCAPOsButForSampling},

	{"", lateCrossings, onHTTPS, none},
	// Without the watch, nobody would be set aside whatever the rule.
	{"", unwatched, allMeasured, none},
}

var ovnTargets = []target{
	{takeover, failed, onOVN, none},
	{"replace", failed, withBothOptions, limit{amount: 0.10, rival: capo}},
	{"closed", failed, withBothOptions, fewOnOVN},
	{"vanish", failed, withBothOptions, fewOnOVN},
	{"etcd-lost", failed, withBothOptions, fewOnOVN},
	{"frozen", failed, withBothOptions, fewOnOVN},
	{"hypervisor", failed, withBothOptions, fewOnOVN},
	{"etcd-stall", setAside, withBothOptions, none},
	{"slow", setAside, withBothOptions, none},
	{"restore", failed, onOVN, none},
	{"hardened-start", failed, onOVN, likeCAPOs},
	{"lone", failed, onOVN, likeCAPOsButForSampling},
	{"", slowestReturn, withBothOptions, returnOnOVN},
	{"", unwatched, withBothOptions, none},
}

// verdict is how one contender fared against one target.
type verdict struct {
	What      string `json:"what"`
	Contender string `json:"contender"`
	Got       string `json:"got"`
	AtMost    string `json:"atMost"`
	Met       bool   `json:"met"`
	// Aim gives the distance to the limit's aim, if it has one.
	Aim string `json:"aim,omitempty"`
}

func judge(r *results) (all []verdict) {
	for _, t := range r.suite().targets {
		trials := r.trials(t.scenario)
		// A run of some scenarios may have had no repair to time.
		if len(trials) == 0 || t.scenario == "" && len(t.quantity.of(trials, ours)) == 0 {
			continue
		}
		for _, contender := range t.contenders {
			if contender == ours || !r.OneWatch {
				all = append(all, t.judge(trials, contender))
			}
		}
	}
	for _, b := range r.Broken {
		all = append(all, verdict{What: b.Scenario + ": trials that ended in an error", Contender: "all", Got: "1", AtMost: "0"})
	}
	return all
}

func (t target) judge(trials []trial, contender string) verdict {
	got := t.quantity.figure(trials, contender)
	v := verdict{What: "All scenarios: " + t.quantity.name, Contender: contender, Got: number(got), AtMost: number(t.limit.amount), Met: got <= t.limit.amount}
	if t.scenario != "" {
		v.What = t.scenario + ": " + t.quantity.name
	}
	if t.limit.rival == "" {
		return v
	}
	theirs := t.quantity.figure(trials, t.limit.rival)
	sampling := t.limit.sampling * float64(len(trials))
	most := t.limit.amount*theirs + sampling
	v.Met, v.AtMost = got <= most, fmt.Sprintf("%s (%s's)", number(most), t.limit.rival)
	if sampling > 0 {
		v.AtMost = fmt.Sprintf("%s (%s's, and %s for sampling)", number(most), t.limit.rival, number(sampling))
	}
	if t.limit.amount != 1 && theirs > 0 {
		v.Got += fmt.Sprintf(" (%s)", percent(got/theirs))
		v.AtMost = fmt.Sprintf("%s (%s of %s's)", number(most), percent(t.limit.amount), t.limit.rival)
	}
	if t.limit.aim > 0 {
		v.Aim = "within the aim of " + percent(t.limit.aim)
		if over := got - t.limit.aim*theirs; over > 0 {
			v.Aim = fmt.Sprintf("%s over the aim of %s", number(over), percent(t.limit.aim))
		}
	}
	return v
}

func percent(share float64) string { return number(100*share) + "%" }

func missed(r *results) error {
	if n := len(slices.DeleteFunc(judge(r), func(v verdict) bool { return v.Met })); n > 0 {
		return fmt.Errorf("targets missed: %d", n)
	}
	return nil
}
