package record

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

// The stored format, which docs/reference/formats.md describes and every later release must
// read: lbhealth/v1/RECORD?FIELDS, the fields encoded as a URL query. What does
// not fit one tag goes on in RECORD.1, RECORD.2 and so on.
const (
	tagFamily = "lbhealth/"
	tagPrefix = tagFamily + "v1/"
	// Octavia allows a tag 255 characters.
	chunkSize = 220
)

// Tags returns the pool's whole set of tags for this record, sorted.
func (r Record) Tags() []string {
	tags := append(append([]string{}, r.Foreign...), r.Unknown...)
	for name, fields := range r.fields() {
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

// fields returns the fields of each part of the record, by the name that its tags have.
func (r Record) fields() map[string]url.Values {
	records := map[string]url.Values{}
	if o := r.Original; o != nil {
		fields := probeFields(o.Settings.Probe)
		if o.Settings.Type != "" {
			fields.Set("timing", o.Settings.Timing.String())
		}
		if o.Disabled {
			fields.Set("disabled", "true")
		}
		fields.Set("algorithm", o.Algorithm)
		records["original"] = fields
	}
	if i := r.Identity; i != nil {
		records["monitor"] = url.Values{"name": {i.Name}, "from": {i.From}, "tag": slices.Sorted(slices.Values(i.Tags))}
	}
	if t := r.Trial; t != nil {
		fields := probeFields(t.Probe)
		fields["serving"] = t.Serving
		fields.Set("spare", strconv.Itoa(t.Spare))
		records["trial"] = fields
	}
	if j := r.Rejection; j != nil {
		fields := probeFields(j.Probe)
		fields.Set("reason", string(j.Cause.Reason()))
		fields.Set("until", j.Until.Format(untilLayout))
		fields.Set("monitor", j.Monitor)
		fields.Set("failures", strconv.Itoa(j.Failures))
		fields.Set("interruptions", strconv.Itoa(j.Interruptions))
		fields.Set("retry", j.Retry)
		records["rejected"] = fields
	}
	if p := r.Passes; p != nil {
		fields := probeFields(p.Probe)
		fields["member"] = p.Members
		records["passed"] = fields
	}
	if r.Fallback != nil {
		records["fallback"] = probeFields(*r.Fallback)
	}
	if len(r.Applied) > 0 {
		records["applied"] = url.Values{}
		for _, t := range r.Applied {
			records["applied"].Add("timing", t.String())
		}
	}
	if r.Resent != (lb.Timing{}) {
		records["resent"] = url.Values{"timing": {r.Resent.String()}}
	}
	if r.Idle != nil {
		records["idle"] = url.Values{"client": {millis(r.Idle.Client)}, "member": {millis(r.Idle.Member)}}
	}
	return records
}

func millis(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }

const untilLayout = "20060102T150405Z"

func probeFields(p lb.Probe) url.Values {
	return url.Values{
		"type": {string(p.Type)}, "path": {p.Path}, "codes": {p.ExpectedCodes},
		"method": {p.Method}, "http": {p.HTTPVersion}, "domain": {p.DomainName},
	}
}

// Read reads a pool's tags. A part that it cannot read whole is kept, tag
// for tag, among the unknown ones.
func Read(tags []string) Record {
	var r Record
	chunks := map[string]string{}
	for _, tag := range tags {
		key, text, hasFields := strings.Cut(tag, "?")
		_, twice := chunks[key]
		switch {
		case !strings.HasPrefix(tag, tagFamily):
			r.Foreign = append(r.Foreign, tag)
		case !hasFields || twice:
			r.Unknown = append(r.Unknown, tag)
		default:
			chunks[key] = text
		}
	}
	for _, name := range []string{"original", "monitor", "trial", "rejected", "passed", "fallback", "applied", "resent", "idle"} {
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
		if read, err := r.with(name, strings.Join(parts, "")); err == nil {
			r = read
			for i := range parts {
				delete(chunks, chunkKey(name, i))
			}
		}
	}
	for key, text := range chunks {
		r.Unknown = append(r.Unknown, key+"?"+text)
	}
	slices.Sort(r.Unknown)
	return r
}

// with returns the record with one more part.
func (r Record) with(record, text string) (Record, error) {
	values, err := url.ParseQuery(text)
	in := fieldReader{values, err}
	switch record {
	case "original":
		r.Original = &Original{Settings: lb.Settings{Probe: in.probe()}, Disabled: in.text("disabled") != "", Algorithm: in.text("algorithm")}
		if r.Original.Settings.Type != "" {
			r.Original.Settings.Timing = in.timing()
		}
	case "monitor": // Octavia refuses a repeated tag
		r.Identity = &Identity{Name: in.text("name"), Tags: slices.Compact(slices.Sorted(slices.Values(in.list("tag")))), From: in.text("from")}
	case "trial":
		r.Trial = &Trial{Probe: in.probe(), Serving: in.list("serving"), Spare: in.count("spare")}
	case "rejected":
		r.Rejection = &Rejection{
			Probe: in.probe(), Cause: in.cause(), Until: in.time("until"), Monitor: in.text("monitor"),
			Failures: in.count("failures"), Interruptions: in.count("interruptions"), Retry: in.text("retry"),
		}
	case "passed":
		r.Passes = &Passes{Probe: in.probe(), Members: in.list("member")}
	case "fallback":
		r.Fallback = new(in.probe())
	case "applied":
		r.Applied = in.timings()
	case "resent":
		r.Resent = in.timing()
	case "idle":
		r.Idle = &lb.IdleTimeouts{Client: in.millis("client"), Member: in.millis("member")}
	}
	if len(in.values) > 0 {
		in.fail(errors.New("unknown field"))
	}
	return r, in.err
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

func (r *fieldReader) millis(key string) time.Duration {
	n, err := strconv.ParseInt(r.text(key), 10, 40) // older Octavias allow a year
	r.fail(err)
	return time.Duration(n) * time.Millisecond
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

// cause admits only our own, since it ends up in Events and metric labels.
func (r *fieldReader) cause() Cause {
	cause := causeNamed(r.text("reason"))
	if cause == 0 {
		r.fail(errors.New("unknown reason"))
	}
	return cause
}

func (r *fieldReader) probe() lb.Probe {
	return lb.Probe{
		Type: lb.ProbeType(r.text("type")), Path: r.text("path"), ExpectedCodes: r.text("codes"),
		Method: r.text("method"), HTTPVersion: r.text("http"), DomainName: r.text("domain"),
	}
}
