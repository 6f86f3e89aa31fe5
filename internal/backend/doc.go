// Package backend has a client for each server that several drivers or commands talk to, with what only that client's users need.
//
// A client that one driver has to itself is in that driver's folder. Packages subprocess and environ serve all that run a command.
package backend
