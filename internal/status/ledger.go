package status

import "hpad/internal/state"

// Ledger keeps what each receiver of notifications was told, where the next leader finds it. No method waits for the store.
type Ledger interface {
	// Told returns the troubles that a receiver has been told of, and whose end it has not.
	Told(receiver string) []state.Trouble
	// SetTold replaces them.
	SetTold(receiver string, told []state.Trouble)
}
