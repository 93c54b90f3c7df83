package main

import (
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/lbhealth/lbhealth/testing/binary"
)

// smallFleet is the most clusters that the chart's requests are meant for. Its limit is meant for any fleet.
const smallFleet = 300

// budget is what the controller may use at rest.
type budget struct{ memoryMiB, cores float64 }

func budgetFor(clusters int, watch bool) budget {
	switch {
	case !watch:
		return budget{300, 0.5}
	case clusters <= smallFleet:
		return budget{100, 0.15}
	}
	return budget{500, 0.7}
}

func (b budget) within(other budget) bool {
	return b.memoryMiB <= other.memoryMiB && b.cores <= other.cores
}

func (b budget) String() string { return fmt.Sprintf("%.0f MiB, %.3f cores", b.memoryMiB, b.cores) }

// chartResources are the defaults of the Helm chart.
type chartResources struct {
	requests budget
	limitMiB float64
}

func readChartResources() (chartResources, error) {
	root, err := binary.Root()
	if err != nil {
		return chartResources{}, err
	}
	path := filepath.Join(root, "deploy", "chart", "values.yaml")
	text, err := os.ReadFile(path)
	if err != nil {
		return chartResources{}, err
	}
	var values struct{ Resources corev1.ResourceRequirements }
	if err := yaml.Unmarshal(text, &values); err != nil {
		return chartResources{}, fmt.Errorf("%s: %w", path, err)
	}
	const mebibyte = 1 << 20
	requests, limits := values.Resources.Requests, values.Resources.Limits
	return chartResources{
		requests: budget{requests.Memory().AsApproximateFloat64() / mebibyte, requests.Cpu().AsApproximateFloat64()},
		limitMiB: limits.Memory().AsApproximateFloat64() / mebibyte,
	}, nil
}
