package history

import (
	"time"

	"github.com/prometheus/common/model"

	"hpad/internal/quantity"
	"hpad/internal/tree"
)

const (
	day          = 24 * time.Hour
	maxRetention = 366 * day
	minSize      = 1 << 20
)

// Settings is the config's history block.
type Settings struct {
	// Retention is how long a sync is kept. With 0, none is.
	Retention model.Duration `json:"retention"`
	// MaxSize is the most that all targets together take of the disk, in bytes.
	MaxSize quantity.Quantity `json:"max_size"`
}

// Defaults returns the settings of a config that has no history block.
func Defaults() Settings {
	size, _ := quantity.Parse("1Gi") // a constant cannot fail
	return Settings{Retention: model.Duration(30 * day), MaxSize: size}
}

// Check reports the mistakes in the block at a path.
func (s Settings) Check(d *tree.Decoder, path string) {
	if retention := time.Duration(s.Retention); retention != 0 && (retention < time.Hour || retention > maxRetention) {
		d.Errorf(path+".retention", "must be from 1h to 366d, or 0 to keep no history")
	}
	if s.maxBytes() < minSize {
		d.Errorf(path+".max_size", "must be 1Mi or more, such as 200Mi or 2Gi")
	}
}

func (s Settings) maxBytes() int64 { return int64(s.MaxSize.Milli()) / 1000 }
