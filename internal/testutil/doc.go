// Package testutil has what the tests of several packages share. The program imports none of it.
package testutil
