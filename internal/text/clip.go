package text

import (
	"fmt"
	"strings"
)

// MessageSize is the most bytes that hpad keeps of one message from outside, such as a server's or a plugin's error.
const MessageSize = 2000

// Clip returns s if it has at most size bytes. Of a longer text it keeps the start and the end, where the cause usually is.
func Clip(s string, size int) string {
	if len(s) <= size {
		return s
	}
	gap := fmt.Sprintf(" [… cut from %d bytes …] ", len(s))
	room := max(size-len(gap), 0)
	head := s[:room-room/4]
	tail := s[len(s)-room/4:]
	// A cut can fall inside a letter.
	return strings.ToValidUTF8(head, "") + gap + strings.ToValidUTF8(tail, "")
}

// ClipError bounds the message of err to [MessageSize], and still matches what err matches. It returns nil for nil.
func ClipError(err error) error {
	if err == nil || len(err.Error()) <= MessageSize {
		return err
	}
	return clippedError{Clip(err.Error(), MessageSize), err}
}

type clippedError struct {
	message string
	cause   error
}

func (e clippedError) Error() string { return e.message }
func (e clippedError) Unwrap() error { return e.cause }
