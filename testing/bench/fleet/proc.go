package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
)

// usage is what Linux has counted for a process.
type usage struct{ cpuSeconds, residentMiB, peakMiB float64 }

func usageOf(pid int) (usage, error) {
	dir := "/proc/" + strconv.Itoa(pid)
	stat, err := os.ReadFile(dir + "/stat")
	if err != nil {
		return usage{}, err
	}
	// After the command's name, the 12th and 13th fields are user and system time, in hundredths of a second.
	fields := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:]))
	u := usage{
		cpuSeconds:  (number(fields[11]) + number(fields[12])) / 100,
		residentMiB: number(entry(dir+"/status", "VmRSS")) / 1024,
		peakMiB:     number(entry(dir+"/status", "VmHWM")) / 1024,
	}
	if u.residentMiB == 0 {
		return usage{}, fmt.Errorf("process %d has ended", pid)
	}
	return u, nil
}

// checkOpenFiles fails early if a fleet would run out of files: each cluster takes
// a listener and a connection for each member, and probes come and go beside those.
func checkOpenFiles(sizes []int) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return err
	}
	for _, n := range sizes {
		if needed := uint64(n * (membersEach + 2)); limit.Cur < needed {
			return fmt.Errorf("%d clusters need %d open files, and the limit is %d; raise ulimit -Hn", n, needed, limit.Cur)
		}
	}
	return nil
}

func hardware() string {
	return fmt.Sprintf("%d cores (%s), %.0f GiB, %s", runtime.NumCPU(), entry("/proc/cpuinfo", "model name"),
		number(entry("/proc/meminfo", "MemTotal"))/(1<<20), runtime.Version())
}

// loadAverage is that of the last minute.
func loadAverage() float64 {
	text, _ := os.ReadFile("/proc/loadavg") // it only annotates the figures
	return number(string(text))
}

// entry returns the value on a file's first "name: value" line, or "".
func entry(path, name string) string {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// number returns the number that text starts with, or 0.
func number(text string) (n float64) {
	_, _ = fmt.Sscan(text, &n)
	return n
}
