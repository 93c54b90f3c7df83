package agent

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

const (
	prefix      = "2026-01-01T00:00:00.000000000Z stderr F "
	usualLine   = prefix + `{"level":"info","caller":"mvcc/index.go:194","msg":"compact tree index"}` + "\n"
	removalLine = prefix + `{"level":"warn","caller":"etcdserver/server.go:860","msg":"server error","error":"` + removalError + `"}` + "\n"
	etcdPod     = "kube-system_etcd-cp1_0123/etcd/"
)

// podLogs is a kubelet's directory, in which each write is later than the one before.
type podLogs struct {
	t   *testing.T
	log etcdLog
	now time.Time
}

func newPodLogs(t *testing.T) *podLogs {
	return &podLogs{t: t, log: etcdLog{podLogs: t.TempDir()}, now: time.Now()}
}

func (p *podLogs) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *podLogs) write(name, text string) {
	path := filepath.Join(p.log.podLogs, name)
	p.must(os.MkdirAll(filepath.Dir(path), 0o750))
	before, _ := os.ReadFile(path)
	p.must(os.WriteFile(path, append(before, text...), 0o600))
	p.now = p.now.Add(time.Second)
	p.must(os.Chtimes(path, p.now, p.now))
}

func (p *podLogs) expect(when string, want bool) {
	p.t.Helper()
	if got, err := p.log.saysRemoved(); got != want || err != nil {
		p.t.Errorf("%s: removed is %t (%v)", when, got, err)
	}
}

func TestARemovalLastsUntilEtcdRunsAgain(t *testing.T) {
	p := newPodLogs(t)
	p.expect("with no etcd", false)
	p.write(etcdPod+"0.log", usualLine+removalLine[:90])
	p.expect("with half a line", false)
	p.write(etcdPod+"0.log", removalLine[90:]+usualLine)
	p.expect("with all of it", true)
	p.expect("with no news", true)
	p.write(etcdPod+"1.log", usualLine)
	p.expect("in the next run", false)
}

func TestARemovalIsSeenThoughEtcdHasRestartedSince(t *testing.T) {
	p := newPodLogs(t)
	p.write(etcdPod+"9.log", usualLine)
	p.expect("before", false)
	p.write(etcdPod+"9.log", removalLine)
	p.write(etcdPod+"10.log", usualLine)
	p.expect("once", true)
	p.expect("and then", false)
}

func TestARemovalIsSeenAfterARotation(t *testing.T) {
	p := newPodLogs(t)
	p.write(etcdPod+"0.log", usualLine)
	p.expect("before", false)
	path := filepath.Join(p.log.podLogs, etcdPod, "0.log")
	p.must(os.Rename(path, path+".20260101-000000"))
	p.write(etcdPod+"0.log", removalLine+usualLine)
	p.expect("after", true)
}

func TestWhatIsNoRemoval(t *testing.T) {
	for name, write := range map[string]func(*podLogs){
		"one before the node joined again": func(p *podLogs) {
			p.write(etcdPod+"3.log", removalLine)
			p.write("kube-system_etcd-cp1_4567/etcd/0.log", usualLine)
		},
		"a key that a user has named so": func(p *podLogs) {
			p.write(etcdPod+"0.log", prefix+`{"msg":"apply request took too long","request":"key:\"/registry/roles/a/`+removalError+`\""}`+"\n")
		},
		"another error":        func(p *podLogs) { p.write(etcdPod+"0.log", prefix+`{"msg":"server error","error":"no space"}`+"\n") },
		"a tenant's own etcd":  func(p *podLogs) { p.write("team_etcd-0_0123/etcd/0.log", removalLine) },
		"some other container": func(p *podLogs) { p.write("kube-system_etcd-backup_0123/backup/0.log", removalLine) },
	} {
		p := newPodLogs(t)
		write(p)
		p.expect(name, false)
	}
}
