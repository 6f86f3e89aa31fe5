package state

import (
	"fmt"
	"hash/crc32"
	"time"

	"hpad/internal/policy/manifest"
)

const (
	// toldNamespace holds the records of what the receivers of notifications were told. No policy can be in this namespace.
	toldNamespace = "~told"
	// toldRecords is how many records one receiver's troubles are spread over. Each has room for over a thousand.
	toldRecords = 16
)

// Trouble is something that needs a person. It is stored from when a receiver has been told of it until it has been told of its end.
type Trouble struct {
	Kind   string `json:"kind"`
	Reason string `json:"reason"`
	// Namespace is empty for a trouble that concerns them all.
	Namespace string `json:"namespace,omitempty"`
	// A trouble has either a Policy, or the Subject of one of the agent's problems.
	Policy  string    `json:"policy,omitempty"`
	Subject string    `json:"subject,omitempty"`
	Since   time.Time `json:"since"`
}

// ToldKeys lists the keys of the records that can hold what a receiver was told.
func ToldKeys(receiver string) []manifest.Key {
	keys := make([]manifest.Key, toldRecords)
	for i := range keys {
		keys[i] = manifest.Key{Namespace: toldNamespace, Name: fmt.Sprintf("%s/%d", receiver, i)}
	}
	return keys
}

// SpreadTold gives each trouble one of the receiver's keys. A trouble always gets the same one,
// so a save that is cut short loses no trouble that it did not change.
func SpreadTold(receiver string, told []Trouble) map[manifest.Key][]Trouble {
	keys := ToldKeys(receiver)
	spread := map[manifest.Key][]Trouble{}
	for _, trouble := range told {
		key := keys[crc32.ChecksumIEEE([]byte(trouble.Namespace+trouble.Policy+trouble.Subject))%toldRecords]
		spread[key] = append(spread[key], trouble)
	}
	return spread
}
