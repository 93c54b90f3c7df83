package plan

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// The stored format, which docs/compatibility.md describes and every later release must
// read: lbhealth/v1/RECORD?FIELDS, the fields encoded as a URL query. What does
// not fit one tag goes on in RECORD.1, RECORD.2 and so on.
const (
	tagFamily = "lbhealth/"
	tagPrefix = tagFamily + "v1/"
	// Octavia allows a tag 255 characters.
	chunkSize = 220
)

// tags returns the pool's whole set of tags for this memory, sorted.
func (m memory) tags() []string {
	tags := append(append([]string{}, m.foreign...), m.unknown...)
	for name, fields := range m.records() {
		maps.DeleteFunc(fields, func(_ string, v []string) bool { return len(v) == 0 || len(v) == 1 && v[0] == "" })
		text := strings.ReplaceAll(fields.Encode(), "%2F", "/")
		for i := 0; i == 0 || text != ""; i++ {
			n := min(len(text), chunkSize)
			tags = append(tags, chunkKey(name, i)+"?"+text[:n])
			text = text[n:]
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

func chunkKey(record string, index int) string {
	if index == 0 {
		return tagPrefix + record
	}
	return tagPrefix + record + "." + strconv.Itoa(index)
}

func (m memory) records() map[string]url.Values {
	records := map[string]url.Values{}
	if o := m.original; o != nil {
		fields := probeFields(o.settings.Probe)
		if o.settings.Type != "" {
			fields.Set("timing", o.settings.Timing.String())
		}
		if o.disabled {
			fields.Set("disabled", "true")
		}
		fields.Set("algorithm", o.algorithm)
		records["original"] = fields
	}
	if i := m.identity; i != nil {
		records["monitor"] = url.Values{"name": {i.name}, "from": {i.from}, "tag": slices.Sorted(slices.Values(i.tags))}
	}
	if t := m.trial; t != nil {
		fields := probeFields(t.probe)
		fields["serving"] = t.serving
		fields.Set("spare", strconv.Itoa(t.spare))
		records["trial"] = fields
	}
	if r := m.rejection; r != nil {
		fields := probeFields(r.probe)
		fields.Set("reason", string(r.reason))
		fields.Set("until", r.until.Format(untilLayout))
		fields.Set("monitor", r.monitor)
		fields.Set("failures", strconv.Itoa(r.failures))
		fields.Set("interruptions", strconv.Itoa(r.interruptions))
		fields.Set("retry", r.retry)
		records["rejected"] = fields
	}
	if p := m.passes; p != nil {
		fields := probeFields(p.probe)
		fields["member"] = p.members
		records["passed"] = fields
	}
	if m.fallback != nil {
		records["fallback"] = probeFields(*m.fallback)
	}
	if len(m.applied) > 0 {
		records["applied"] = url.Values{}
		for _, t := range m.applied {
			records["applied"].Add("timing", t.String())
		}
	}
	if m.resent != (lb.Timing{}) {
		records["resent"] = url.Values{"timing": {m.resent.String()}}
	}
	return records
}

// openedTag goes on the monitor, in the write that disables it.
func openedTag(reason lb.Reason) string { return tagPrefix + "opened?reason=" + string(reason) }

// openedFor returns the reason for which we disabled the monitor, or "" if we did not.
func openedFor(monitor *lb.Monitor) lb.Reason {
	for _, reason := range []lb.Reason{lb.FailedOpen, lb.TrialFailed, lb.ReadyMemberFailing, lb.AnonymousDenied, lb.TooFewMembers, lb.SwapInterrupted} {
		if monitor != nil && monitor.Type != lb.TCP && slices.Contains(monitor.Tags, openedTag(reason)) {
			return reason
		}
	}
	return ""
}

// beforeOpening returns the monitor as its owner had it.
func beforeOpening(monitor *lb.Monitor) *lb.Monitor {
	reason := openedFor(monitor)
	if reason == "" {
		return monitor
	}
	was := *monitor
	was.Disabled, was.Tags = false, slices.DeleteFunc(slices.Clone(was.Tags), func(tag string) bool { return tag == openedTag(reason) })
	return &was
}

const widenedPrefix = tagPrefix + "widened?codes="

// widenedTag goes on the monitor in the write that widens its codes, and holds those from before.
func widenedTag(codes string) string { return widenedPrefix + url.QueryEscape(codes) }

// codesBeforeWidening returns what that tag holds, or "" if the monitor has none.
func codesBeforeWidening(monitor *lb.Monitor) string {
	if monitor == nil {
		return ""
	}
	for _, tag := range monitor.Tags {
		if escaped, found := strings.CutPrefix(tag, widenedPrefix); found {
			codes, _ := url.QueryUnescape(escaped) // a damaged tag is not ours
			return codes
		}
	}
	return ""
}

// narrowed returns the monitor as it is without our widening. Its tags are a new slice, and never nil.
func narrowed(monitor *lb.Monitor) lb.Monitor {
	own := *monitor
	if isWidened(monitor) {
		own.ExpectedCodes = codesBeforeWidening(monitor)
	}
	own.Tags = slices.DeleteFunc(append([]string{}, own.Tags...), func(tag string) bool { return strings.HasPrefix(tag, widenedPrefix) })
	return own
}

const untilLayout = "20060102T150405Z"

func probeFields(p lb.Probe) url.Values {
	return url.Values{
		"type": {string(p.Type)}, "path": {p.Path}, "codes": {p.ExpectedCodes},
		"method": {p.Method}, "http": {p.HTTPVersion}, "domain": {p.DomainName},
	}
}

// recall reads a pool's tags. A record that it cannot read whole is kept, tag
// for tag, among the unknown ones.
func recall(tags []string) memory {
	var m memory
	chunks := map[string]string{}
	for _, tag := range tags {
		key, text, hasFields := strings.Cut(tag, "?")
		_, twice := chunks[key]
		switch {
		case !strings.HasPrefix(tag, tagFamily):
			m.foreign = append(m.foreign, tag)
		case !hasFields || twice:
			m.unknown = append(m.unknown, tag)
		default:
			chunks[key] = text
		}
	}
	for _, name := range []string{"original", "monitor", "trial", "rejected", "passed", "fallback", "applied", "resent"} {
		var parts []string
		for {
			text, ok := chunks[chunkKey(name, len(parts))]
			if !ok {
				break
			}
			parts = append(parts, text)
		}
		if len(parts) == 0 {
			continue
		}
		if read, err := m.with(name, strings.Join(parts, "")); err == nil {
			m = read
			for i := range parts {
				delete(chunks, chunkKey(name, i))
			}
		}
	}
	for key, text := range chunks {
		m.unknown = append(m.unknown, key+"?"+text)
	}
	slices.Sort(m.unknown)
	return m
}

// with returns the memory with one more record.
func (m memory) with(record, text string) (memory, error) {
	values, err := url.ParseQuery(text)
	r := fieldReader{values, err}
	switch record {
	case "original":
		m.original = &original{settings: lb.Settings{Probe: r.probe()}, disabled: r.text("disabled") != "", algorithm: r.text("algorithm")}
		if m.original.settings.Type != "" {
			m.original.settings.Timing = r.timing()
		}
	case "monitor": // Octavia refuses a repeated tag
		m.identity = &identity{name: r.text("name"), tags: slices.Compact(slices.Sorted(slices.Values(r.list("tag")))), from: r.text("from")}
	case "trial":
		m.trial = &trial{probe: r.probe(), serving: r.list("serving"), spare: r.count("spare")}
	case "rejected":
		m.rejection = &rejection{
			probe: r.probe(), reason: r.reason(), until: r.time("until"), monitor: r.text("monitor"),
			failures: r.count("failures"), interruptions: r.count("interruptions"), retry: r.text("retry"),
		}
	case "passed":
		m.passes = &passes{probe: r.probe(), members: r.list("member")}
	case "fallback":
		m.fallback = new(r.probe())
	case "applied":
		m.applied = r.timings()
	case "resent":
		m.resent = r.timing()
	}
	if len(r.values) > 0 {
		r.fail(errors.New("unknown field"))
	}
	return m, r.err
}

// fieldReader consumes fields, and keeps any error for the end.
type fieldReader struct {
	values url.Values
	err    error
}

func (r *fieldReader) fail(err error) { r.err = errors.Join(r.err, err) }

func (r *fieldReader) list(key string) []string {
	defer delete(r.values, key)
	return r.values[key]
}

func (r *fieldReader) text(key string) string {
	defer delete(r.values, key)
	return r.values.Get(key)
}

func (r *fieldReader) count(key string) int {
	n, err := strconv.ParseUint(r.text(key), 10, 31)
	r.fail(err)
	return int(n)
}

func (r *fieldReader) time(key string) time.Time {
	t, err := time.Parse(untilLayout, r.text(key))
	r.fail(err)
	return t
}

func (r *fieldReader) timing() lb.Timing { return r.parseTiming(r.text("timing")) }

func (r *fieldReader) timings() []lb.Timing {
	var all []lb.Timing
	for _, text := range r.list("timing") {
		all = append(all, r.parseTiming(text))
	}
	if len(all) == 0 {
		r.fail(errors.New("no timing"))
	}
	return all
}

func (r *fieldReader) parseTiming(text string) lb.Timing {
	var t lb.Timing
	_, err := fmt.Sscanf(text, "%d/%d/%d/%d", &t.Delay, &t.Timeout, &t.MaxRetriesDown, &t.MaxRetries)
	r.fail(err)
	return t
}

// reason admits only our own, since a reason ends up in Events and metric labels.
func (r *fieldReader) reason() lb.Reason {
	reason := lb.Reason(r.text("reason"))
	if _, known := rejections[reason]; !known {
		r.fail(errors.New("unknown reason"))
	}
	return reason
}

func (r *fieldReader) probe() lb.Probe {
	return lb.Probe{
		Type: lb.ProbeType(r.text("type")), Path: r.text("path"), ExpectedCodes: r.text("codes"),
		Method: r.text("method"), HTTPVersion: r.text("http"), DomainName: r.text("domain"),
	}
}
