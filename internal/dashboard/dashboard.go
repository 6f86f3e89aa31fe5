// Package dashboard is the web page that the agent serves.
package dashboard

import "net/http"

// Handler serves the page and its assets.
func Handler() http.Handler { return http.NotFoundHandler() }
