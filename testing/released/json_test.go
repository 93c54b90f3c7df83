package released

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// wordPath matches the JSON fields whose values are words that a script can test for.
// States and reasons have golden files of their own.
var wordPath = regexp.MustCompile(`\.(action|source|kind|endpoint\.state|unseenFaults\[\]|(checks|problems|needs)\[\]\.(name|status))$`)

// describeJSON gives the types of all the values seen at one path, and does the same for each path below it.
func describeJSON(path string, values []any, optional bool) (facts []string) {
	var types []string
	var items []any
	objects, fields := 0, map[string][]any{}
	for _, value := range values {
		switch v := value.(type) {
		case map[string]any:
			types, objects = append(types, "object"), objects+1
			for key, field := range v {
				fields[key] = append(fields[key], field)
			}
		case []any:
			types, items = append(types, "array"), append(items, v...)
		case string:
			types = append(types, "string")
			if wordPath.MatchString(path) {
				facts = append(facts, fmt.Sprintf("%s can be %q", path, v))
			}
		case float64:
			types = append(types, "number")
		case bool:
			types = append(types, "boolean")
		case nil:
			types = append(types, "null")
		}
	}
	types = slices.Compact(slices.Sorted(slices.Values(types)))
	if optional {
		types = append(types, "absent")
	}
	facts = append(facts, path+": "+strings.Join(types, " or "))
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		facts = append(facts, describeJSON(path+"."+key, fields[key], len(fields[key]) < objects)...)
	}
	if len(items) > 0 {
		facts = append(facts, describeJSON(path+"[]", items, false)...)
	}
	return facts
}
