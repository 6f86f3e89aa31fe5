package text

// Tail keeps the last Size bytes that are written to it.
type Tail struct {
	Size int
	kept []byte
}

func (t *Tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(len(t.kept)-t.Size, 0):]
	return len(p), nil
}

func (t *Tail) String() string { return string(t.kept) }
