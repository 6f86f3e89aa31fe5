package status

import "hpad/internal/quantity"

// Usage is what one container of one replica uses just now.
type Usage struct {
	Replica   string `json:"replica"`
	Container string `json:"container"`
	CPU       Amount `json:"cpu"`
	Memory    Amount `json:"memory"`
}

// Amount is the use of one resource, and the request for it. Where the use is unknown, Gap says why.
type Amount struct {
	Used    *quantity.Quantity `json:"used,omitempty"`
	Request *quantity.Quantity `json:"request,omitempty"`
	Gap     string             `json:"gap,omitempty"`
}
