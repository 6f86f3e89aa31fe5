// Package server has the ways in which a running agent is asked and told things.
//
// Package api has the routes and their client, dashboard the web page, telemetry the agent's own metrics,
// and owner the socket that gives a token to the agent's own user.
package server
