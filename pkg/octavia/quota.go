package octavia

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// wireQuota holds a project's limits. Nil or a negative number means none.
type wireQuota struct {
	Monitors *int `json:"healthmonitor"`
	// OldMonitors is the spelling that Octavia has deprecated.
	OldMonitors *int `json:"health_monitor"`
	Members     *int `json:"member"`
}

// untold reports whether the cloud keeps a project's quota, or its usage, from us.
func untold(err error) bool { return errors.Is(err, lb.ErrDenied) || errors.Is(err, lb.ErrNotFound) }

func (c *Client) quota(ctx context.Context, p lb.Priority, projectID string) (wireQuota, error) {
	var reply struct{ Quota wireQuota }
	if err := c.get(ctx, p, &reply, "quotas", projectID); err != nil && !untold(err) {
		return wireQuota{}, fmt.Errorf("read the quota: %w", err)
	}
	return reply.Quota, nil
}

// OverQuota reports whether a deleted monitor could not be replaced. That is
// so only above the quota: at it, a delete frees the place.
func (c *Client) OverQuota(ctx context.Context, p lb.Priority, projectID string) (bool, error) {
	quota, err := c.quota(ctx, p, projectID)
	limit := cmp.Or(quota.Monitors, quota.OldMonitors)
	if err != nil || limit == nil || *limit < 0 {
		return false, err
	}
	monitors, err := list[wireMonitor](ctx, c, p, url.Values{"project_id": {projectID}}, "healthmonitors")
	if err != nil {
		return false, fmt.Errorf("count monitors: %w", err)
	}
	monitors = slices.DeleteFunc(monitors, func(m wireMonitor) bool { return m.ProjectID != projectID })
	return len(monitors) > *limit, nil
}

// MemberRoom returns how many more members the project may have, or nil if no limit is known.
func (c *Client) MemberRoom(ctx context.Context, p lb.Priority, projectID string) (*int, error) {
	quota, err := c.quota(ctx, p, projectID)
	if err != nil || quota.Members == nil || *quota.Members < 0 {
		return nil, err
	}
	pools, err := list[wirePool](ctx, c, p, url.Values{"project_id": {projectID}}, "pools")
	if untold(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("count members: %w", err)
	}
	room := *quota.Members
	for _, pool := range pools {
		if pool.ProjectID == projectID {
			room -= len(pool.Members)
		}
	}
	return &room, nil
}
