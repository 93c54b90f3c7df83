package controller

import (
	"context"
	"errors"
	"time"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/octavia"
)

// connect resolves the credentials afresh. If the management cluster cannot
// say, the last ones stand: a rollback must not depend on it.
func (g *guard) connect(priority lb.Priority) (*octavia.Client, error) {
	g.mu.Lock()
	last := g.client
	g.mu.Unlock()
	patience := 2 * time.Minute
	if last != nil && priority > lb.Backlog {
		patience = 500 * time.Millisecond
	}
	ctx, cancel := context.WithTimeout(g.ctx, patience)
	defer cancel()
	if last != nil && priority == lb.Backlog {
		defer g.interruptibly(cancel)()
	}
	if priority == lb.Backlog {
		select {
		case g.secretReads <- struct{}{}:
			defer func() { <-g.secretReads }()
		case <-ctx.Done(): // the read fails at once
		}
	}
	creds, err := g.options.Source.Credentials(ctx, g.current())
	if err != nil {
		if last != nil && (errors.Is(err, capo.ErrUnavailable) || ctx.Err() != nil) {
			return last, nil
		}
		return nil, err
	}
	client, err := g.options.Clouds.Client(creds)
	if err == nil && client != last {
		g.log.Debug("using credentials", "source", creds.Source, "cloud", client.Cloud(), "keystone", client.Place())
		for _, warning := range creds.Warnings {
			g.log.Warn(lb.Printable(warning), "source", creds.Source)
		}
	}
	return client, err
}

// watch follows the load balancer through its project's lists, or with no client stops doing so.
func (g *guard) watch(client *octavia.Client, projectID string) {
	g.mu.Lock()
	same := g.client == client
	g.client = client
	g.mu.Unlock()
	if client != nil {
		g.metrics.SetCloud(client.Cloud())
	}
	if !same { // other credentials have to show for themselves that they belong to the project
		projectID = ""
	}
	if to := projectOf(client, projectID); to != g.project {
		g.polls.move(g.life, g, client, g.project, to)
		g.project = to
	}
}
