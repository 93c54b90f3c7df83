package simcloud

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// commonArguments are those that every list takes.
var commonArguments = strings.Fields(`limit marker page_reverse fields tags tags-any not-tags
	id name project_id provisioning_status operating_status admin_state_up`)

// parentArguments filter by an id that the listed object does not have as a field.
var parentArguments = []string{"loadbalancer_id", "load_balancer_id", "pool_id"}

func (x *call) listBalancers() reply {
	return x.list("loadbalancers", []string{"provider", "vip_address"}, func(s *State, p *Pool) object {
		if p != s.Pool() {
			return nil
		}
		return balancerView(s)
	})
}

func (x *call) listListeners() reply {
	return x.list("listeners", []string{"loadbalancer_id", "load_balancer_id", "protocol", "protocol_port", "default_pool_id"}, listenerView)
}

func (x *call) listPools() reply {
	return x.list("pools", []string{"loadbalancer_id", "load_balancer_id", "protocol", "lb_algorithm"}, poolView)
}

func (x *call) listMonitors() reply {
	filters := []string{"pool_id", "type", "delay", "timeout", "max_retries", "max_retries_down"}
	return x.list("healthmonitors", filters, func(s *State, p *Pool) object {
		if p.Monitor == nil {
			return nil
		}
		return monitorView(s, p)
	})
}

func (x *call) listMembers(s *State, p *Pool) reply {
	var all []object
	for _, m := range p.Members {
		all = append(all, memberView(s, m))
	}
	return x.page("members", []string{"address", "protocol_port", "backup", "weight"}, all)
}

func (x *call) list(key string, filters []string, render func(*State, *Pool) object) reply {
	if x.options.NoFiltering {
		x.Query = maps.Clone(x.Query)
		maps.DeleteFunc(x.Query, func(name string, _ []string) bool { return name != "limit" && name != "marker" })
	}
	projectID := x.Query.Get("project_id")
	if projectID != "" && !x.maySee(projectID) {
		return forbidden()
	}
	scope := x.byProject[cmp.Or(projectID, x.caller.ID)]
	if projectID == "" && x.caller.Admin {
		scope = x.balancers
	}
	parent := cmp.Or(x.Query.Get("loadbalancer_id"), x.Query.Get("load_balancer_id"), x.Query.Get("pool_id"))
	var all []object
	for _, s := range scope {
		if s.Region != x.Region || parent != "" && x.owners[parent] != s {
			continue
		}
		x.advance(s, x.At)
		for _, p := range s.Pools {
			if parent != "" && parent != s.ID && parent != p.ID {
				continue
			}
			if item := render(s, p); item != nil {
				all = append(all, item)
			}
		}
	}
	return x.page(key, filters, all)
}

func (x *call) page(key string, filters []string, items []object) reply {
	for name, values := range x.Query {
		if !slices.Contains(commonArguments, name) && !slices.Contains(filters, name) {
			return refuse(http.StatusBadRequest, "One or more arguments are either duplicate or invalid")
		}
		if len(values) > 1 && name != "fields" && !strings.Contains(name, "tags") {
			return refuse(http.StatusInternalServerError, "Illegal parameter data types varchar and row for operation '='")
		}
	}
	limit := x.options.PageSize
	if n, err := strconv.Atoi(x.Query.Get("limit")); err == nil {
		limit = min(limit, n)
	}
	if limit < 1 {
		return refuse(http.StatusInternalServerError, "'>=' not supported between instances of 'int' and 'NoneType'")
	}
	marker := x.Query.Get("marker")
	if marker != "" {
		at := slices.IndexFunc(items, func(item object) bool { return item["id"] == marker })
		if at < 0 {
			return refuse(http.StatusBadRequest, "Supplied pagination marker '%s' is not valid.", marker)
		}
		items = items[at+1:]
	}
	items = slices.DeleteFunc(items, func(item object) bool { return !x.matches(item) })
	items = append([]object{}, items[:min(limit, len(items))]...)

	// The links leave out the filters, and a full last page still has a next.
	links := []object{}
	link := func(rel string, item object, suffix string) {
		href := fmt.Sprintf("%s/v2.0/lbaas/%s?limit=%d&marker=%s%s", x.endpoint(), x.Path, limit, item["id"], suffix)
		links = append(links, object{"rel": rel, "href": href})
	}
	if marker != "" && len(items) > 0 {
		link("previous", items[0], "&page_reverse=True")
	}
	if len(items) == limit {
		link("next", items[limit-1], "")
	}
	if fields := x.Query["fields"]; len(fields) > 0 {
		for _, item := range items {
			maps.DeleteFunc(item, func(name string, _ any) bool { return !slices.Contains(fields, name) })
		}
	}
	return reply{status: http.StatusOK, body: object{key: items, key + "_links": links}}
}

func (x *call) matches(item object) bool {
	has := func(tag string) bool { return slices.Contains(item["tags"].([]string), tag) }
	lacks := func(tag string) bool { return !has(tag) }
	for name, values := range x.Query {
		var ok bool
		switch listed := strings.Split(strings.Join(values, ","), ","); name {
		case "limit", "marker", "page_reverse", "fields":
			ok = true
		case "tags":
			ok = !slices.ContainsFunc(listed, lacks)
		case "tags-any":
			ok = slices.ContainsFunc(listed, has)
		case "not-tags":
			ok = slices.ContainsFunc(listed, lacks)
		default: // the database's collation ignores case
			ok = slices.Contains(parentArguments, name) || strings.EqualFold(fmt.Sprint(item[name]), values[0])
		}
		if !ok {
			return false
		}
	}
	return true
}
