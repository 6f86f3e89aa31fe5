package lab

import "testing"

// ImportWithVolume builds an image like Image that declares a VOLUME, as a database's does.
func (d *Docker) ImportWithVolume(t testing.TB, tag, path string) {
	t.Helper()
	id := d.Run(t, "create", Image, "sh")
	d.Run(t, "commit", "--change", "VOLUME "+path, id, tag)
	d.Run(t, "rm", id)
}
