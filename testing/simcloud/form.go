package simcloud

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// form is the body of a write. Its readers leave their target alone when the
// field is absent, and remember the first thing that is wrong.
type form struct {
	fields     object
	problem    string
	repeatsTag bool
}

// form reads the object under key, which may have the allowed fields, and name, tags and admin_state_up.
func (x *call) form(key, allowed string) *form {
	var body map[string]object
	if err := json.Unmarshal([]byte(x.Body), &body); err != nil || body[key] == nil {
		return &form{problem: fmt.Sprintf("Invalid input for field/attribute %s. Value: 'None'. Mandatory field missing.", key)}
	}
	return x.formOf(body[key], key, allowed)
}

func (x *call) formOf(fields object, key, allowed string) *form {
	f := &form{fields: fields}
	known := strings.Fields(allowed + " name admin_state_up")
	if x.options.APIMinor >= 5 {
		known = append(known, "tags")
	}
	for _, name := range slices.Sorted(maps.Keys(f.fields)) {
		if !slices.Contains(known, name) || x.options.APIMinor < 10 && (name == "http_version" || name == "domain_name") {
			f.fail("Unknown attribute for argument %s_.%s: %s", strings.Replace(key, "healthm", "health_m", 1), key, name)
		}
	}
	return f
}

func (f *form) fail(format string, args ...any) {
	if f.problem == "" {
		f.problem = fmt.Sprintf(format, args...)
	}
}

func (f *form) invalid(name, why string) {
	f.fail("Invalid input for field/attribute %s. Value: '%v'. %s", name, f.fields[name], why)
}

func (f *form) refusal() (reply, bool) {
	if f.problem == "" {
		return reply{}, false
	}
	return refuse(http.StatusBadRequest, "%s", f.problem), true
}

func (f *form) has(name string) bool {
	_, ok := f.fields[name]
	return ok
}

func (f *form) require(names ...string) {
	for _, name := range names {
		if f.fields[name] == nil {
			f.invalid(name, "Mandatory field missing.")
		}
	}
}

// number takes 1.5 as 1 and "3" as 3, as Octavia does.
func (f *form) number(name string, target *int, low, high int) {
	if !f.has(name) {
		return
	}
	value, err := strconv.ParseFloat(fmt.Sprint(f.fields[name]), 64)
	switch {
	case f.fields[name] == nil:
		f.fail("None is not a valid option for %s", name)
	case err != nil:
		f.invalid(name, "Wrong type.")
	case value < float64(low):
		f.invalid(name, fmt.Sprintf("Value should be greater or equal to %d", low))
	case value > float64(high):
		f.invalid(name, fmt.Sprintf("Value should be lower or equal to %d", high))
	default:
		*target = int(value)
	}
}

// text takes null as empty.
func (f *form) text(name string, target *string) {
	if f.has(name) {
		*target, _ = f.fields[name].(string)
	}
}

func (f *form) matching(name string, target *string, pattern *regexp.Regexp, why string) {
	if f.text(name, target); f.fields[name] != nil && !pattern.MatchString(*target) {
		f.invalid(name, why)
	}
}

func (f *form) oneOf(name string, target *string, choices ...string) {
	if f.text(name, target); f.fields[name] != nil && !slices.Contains(choices, *target) {
		f.invalid(name, "Value should be one of: "+strings.Join(choices, ", "))
	}
}

func (f *form) flag(name string, target *bool) {
	if value, ok := f.fields[name].(bool); ok {
		*target = value
	}
}

func (f *form) adminState(disabled *bool) {
	up := !*disabled
	f.flag("admin_state_up", &up)
	*disabled = !up
}

// tags replaces the whole set. The database hands it back sorted.
func (f *form) tags(target *[]string) {
	if !f.has("tags") {
		return
	}
	list, _ := f.fields["tags"].([]any)
	var tags []string
	for _, item := range list {
		tag := fmt.Sprint(item)
		if len([]rune(tag)) > 255 {
			f.invalid("tags", "Value should have a maximum character requirement of 255")
		}
		tags = append(tags, tag)
	}
	slices.Sort(tags)
	*target = slices.Compact(tags)
	f.repeatsTag = len(*target) < len(list)
}
