package controller

import (
	"context"
	"time"

	"github.com/lbhealth/lbhealth/pkg/config"
	"github.com/lbhealth/lbhealth/pkg/engine"
)

func (c *Controller) readConfig() (string, error) {
	if c.options.ConfigPath == "" {
		return "", nil
	}
	data, err := config.Read(c.options.ConfigPath)
	return string(data), err
}

func (c *Controller) useConfig(text string) error {
	cfg, err := config.Parse(c.options.ConfigPath, []byte(text))
	if err == nil {
		_, err = cfg.Policy(config.Selection{Provider: "amphora", Profile: c.options.Profile})
	}
	if err != nil {
		return err
	}
	for _, warning := range cfg.Warnings() {
		c.options.Log.Warn(warning)
	}
	c.config.Store(cfg)
	return nil
}

// watchConfig reads the file by its path each time, which follows a ConfigMap's
// symlink swap. A change counts once two reads agree: a file caught half-written
// can be valid, and lack the line that says observe.
func (c *Controller) watchConfig(ctx context.Context) {
	last := c.configText
	for engine.Sleep(ctx, time.Second) {
		text, err := c.readConfig()
		if err != nil {
			text = err.Error()
		}
		steady := text == last
		if last = text; !steady || text == c.configText {
			continue
		}
		if c.configText = text; err == nil {
			err = c.useConfig(text)
		}
		c.options.Metrics.ConfigReloaded(err == nil)
		if err != nil {
			c.options.Log.Error("keeping the last good config", "error", err)
			continue
		}
		c.options.Log.Info("config reloaded")
		c.rollout.Resume() // a new config is the operator's answer to a halt
		c.wakeAll()
	}
}
