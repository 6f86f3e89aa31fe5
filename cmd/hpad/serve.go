package main

import (
	"net/http"

	"github.com/hashicorp/go-hclog"

	"hpad/internal/config"
	"hpad/internal/server/api"
	"hpad/internal/server/dashboard"
)

// serve answers the API and the dashboard in the background, to those whom the settings let in.
func serve(settings config.Config, routes api.Server, log hclog.Logger) (*http.Server, error) {
	routes.Dashboard = dashboard.Handler()
	return settings.Access.Listen(settings.Listen, routes, log)
}
