package remedy

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

type object = map[string]any

// at returns the value at a path, or the zero value if there is none of that type.
func at[T any](o object, path ...string) T {
	var value any = o
	for _, name := range path {
		parent, _ := value.(object)
		value = parent[name]
	}
	typed, _ := value.(T)
	return typed
}

// editor writes the JSON patch for changes to one object, and keeps a copy of it up to date with them.
type editor struct {
	object object
	ops    []object
	// inClass is set for a patch that a ClusterClass applies to a template. That may neither test nor name an index.
	inClass bool
}

func newEditor(o object, inClass bool) *editor {
	return &editor{object: clone(o, inClass).(object), inClass: inClass}
}

// clone can leave out empty objects. What a class has made shows some that its template lacks, and adding one anew loses nothing.
func clone(value any, withoutEmpty bool) any {
	o, isObject := value.(object)
	if !isObject {
		return value // lists are replaced, and never changed in place
	}
	copied := object{}
	for name, inner := range o {
		copied[name] = clone(inner, withoutEmpty)
		if child, isObject := copied[name].(object); withoutEmpty && isObject && len(child) == 0 {
			delete(copied, name)
		}
	}
	return copied
}

var escapePointer = strings.NewReplacer("~", "~0", "/", "~1")

func pointer(path []string) (text string) {
	for _, name := range path {
		text += "/" + escapePointer.Replace(name)
	}
	return text
}

// set sets a field, with any parents that it lacks.
func (e *editor) set(value any, path ...string) {
	parent, depth := e.object, 0
	for ; depth < len(path)-1 && at[object](parent, path[depth]) != nil; depth++ {
		parent = at[object](parent, path[depth])
	}
	for _, name := range slices.Backward(path[depth+1:]) {
		value = object{name: value}
	}
	// "add" replaces what is there. If somebody has put something there since we looked, the patch must fail instead.
	if !e.inClass {
		e.ops = append(e.ops, object{"op": "test", "path": pointer(path[:depth+1]), "value": parent[path[depth]]})
	}
	e.ops = append(e.ops, object{"op": "add", "path": pointer(path[:depth+1]), "value": value})
	parent[path[depth]] = clone(value, false)
}

// push appends to a list, or starts it.
func (e *editor) push(value any, path ...string) {
	list := at[[]any](e.object, path...)
	if len(list) == 0 {
		e.set([]any{value}, path...)
		return
	}
	e.ops = append(e.ops, object{"op": "add", "path": pointer(path) + "/-", "value": value})
	e.replaceList(append(slices.Clone(list), value), path)
}

func (e *editor) replaceList(list []any, path []string) {
	at[object](e.object, path[:len(path)-1]...)[path[len(path)-1]] = list
}

// flags returns the extraArgs at a path: a map in v1beta1, and a list in v1beta2.
func (e *editor) flags(path ...string) map[string]string {
	flags := map[string]string{}
	for name, value := range at[object](e.object, path...) {
		flags[name], _ = value.(string)
	}
	for _, entry := range at[[]any](e.object, path...) {
		flag, _ := entry.(object)
		flags[at[string](flag, "name")] = at[string](flag, "value")
	}
	return flags
}

// changeFlagMap sets some flags of v1beta1, and removes others.
func (e *editor) changeFlagMap(set map[string]string, remove []string, path ...string) {
	for _, name := range slices.Sorted(maps.Keys(set)) {
		e.set(set[name], append(slices.Clone(path), name)...)
	}
	for _, name := range remove {
		e.ops = append(e.ops, object{"op": "remove", "path": pointer(append(slices.Clone(path), name))})
	}
}

// changeFlagList does so for v1beta2, where a name may occur only once. It reports whether it had to restate the whole list.
func (e *editor) changeFlagList(set map[string]string, remove []string, path ...string) (restated bool) {
	list := at[[]any](e.object, path...)
	nameOf := func(entry any) string {
		flag, _ := entry.(object)
		return at[string](flag, "name")
	}
	goes := func(entry any) bool { return set[nameOf(entry)] != "" || slices.Contains(remove, nameOf(entry)) }
	var added []any
	for _, name := range slices.Sorted(maps.Keys(set)) {
		added = append(added, object{"name": name, "value": set[name]})
	}
	if e.inClass && slices.ContainsFunc(list, goes) {
		e.set(append(slices.DeleteFunc(slices.Clone(list), goes), added...), path...)
		return true
	}
	for _, flag := range added {
		e.push(flag, path...)
	}
	for i, entry := range slices.Backward(list) {
		if item := fmt.Sprint(pointer(path), "/", i); goes(entry) {
			e.ops = append(e.ops, object{"op": "test", "path": item + "/name", "value": nameOf(entry)}, object{"op": "remove", "path": item})
		}
	}
	return false
}
