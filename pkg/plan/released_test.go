package plan_test

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
	. "github.com/lbhealth/lbhealth/testing/plantest"
)

// releasedPool is a pool as a release left it. The fixture was written by that
// release's code, and such pools are out there: add to it, and never change it.
type releasedPool struct {
	Name      string
	Model     lb.Model
	Monitor   *lb.Settings
	Algorithm string
	PoolTags  []string
	// MemberTags are those of the first member, which is a backup if it has any.
	MemberTags []string
	// Restored is the monitor and the algorithm that the release's own restore brought back.
	Restored string
}

func releasedPools(t *testing.T) []releasedPool {
	data, err := os.ReadFile("testdata/released/tags-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	var pools []releasedPool
	if err := json.Unmarshal(data, &pools); err != nil || len(pools) == 0 {
		t.Fatalf("read %d pools: %v", len(pools), err)
	}
	return pools
}

// putInto is the edit that makes this pool the input's.
func (r releasedPool) putInto(in *World) {
	in.Want.Model = r.Model
	pool := &in.Snapshot.Pool
	pool.Algorithm, pool.Tags = r.Algorithm, r.PoolTags
	pool.Members[0].Tags, pool.Members[0].Backup = r.MemberTags, len(r.MemberTags) > 0
	if r.Monitor == nil {
		pool.Monitor = nil
	} else {
		pool.Monitor.Settings = *r.Monitor
	}
}

func TestReleasedTagsAreReadWhole(t *testing.T) {
	for _, released := range releasedPools(t) {
		m := record.Read(released.PoolTags)
		if len(m.Unknown) > 0 {
			t.Errorf("%s: cannot read %q", released.Name, m.Unknown)
		}
		if d := cmp.Diff(released.PoolTags, m.Tags()); d != "" {
			t.Errorf("%s: read and written again (-released +now):\n%s", released.Name, d)
		}
	}
}

func TestReleasedPoolsAreRestored(t *testing.T) {
	for _, released := range releasedPools(t) {
		preview := Preview(NewWorld(released.putInto, Restoring), func(lb.Step) rule.Preflight { return rule.Preflight{} })
		pool := preview.After.Pool
		if got := pool.Monitor.String() + ", " + pool.Algorithm; got != released.Restored || preview.Final.Reason != lb.Restored {
			t.Errorf("%s: got %s (%s), want %s", released.Name, got, preview.Final.Message, released.Restored)
		}
		if first := pool.Members[0]; !slices.Equal(pool.Tags, []string{"theirs"}) || len(first.Tags) > 0 || first.Backup {
			t.Errorf("%s: left the pool's tags %q and the member %+v", released.Name, pool.Tags, first)
		}
	}
}
