package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"go.yaml.in/yaml/v3"

	"github.com/lbhealth/lbhealth/pkg/route"
)

// EndpointIn returns the controlPlaneEndpoint of kubeadm's ClusterConfiguration. It returns ""
// if that has none, or if there is no such file, as on a cluster that kubeadm did not make.
func EndpointIn(path string) (string, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	var config struct {
		Endpoint string `yaml:"controlPlaneEndpoint"`
	}
	if err := yaml.Unmarshal(text, &config); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	if config.Endpoint == "" {
		return "", nil
	}
	endpoint, err := route.Parse(config.Endpoint)
	if err != nil {
		return "", fmt.Errorf("%s: controlPlaneEndpoint %w", path, err)
	}
	return endpoint, nil
}
