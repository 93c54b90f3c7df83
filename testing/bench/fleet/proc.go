package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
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
