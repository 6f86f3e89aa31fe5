// Package secret reads credentials, and keeps them out of hpad's messages and logs.
package secret

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"hpad/internal/text"
	"hpad/internal/tree"
)

const maxFileSize = 64 << 10

// Token is a credential that is given directly or in a file. If both are set, the file wins.
type Token struct{ Value, File string }

// IsSet reports whether a value or a file is given.
func (t Token) IsSet() bool { return t != Token{} }

// Check reports the mistakes in the settings token and token_file of the block at path.
func (t Token) Check(d *tree.Decoder, path string) { t.CheckAs(d, path, "token") }

// CheckAs is Check for a pair of settings with another name, such as read_token and read_token_file.
func (t Token) CheckAs(d *tree.Decoder, path, setting string) {
	if t.Value != "" && t.File != "" {
		d.Errorf(tree.Join(path, setting), "%s_file is set too: keep one of them", setting)
	} else if _, err := trimmed(t.Value); t.Value != "" && err != nil {
		d.Errorf(tree.Join(path, setting), "%v", err)
	}
}

// Read returns the token as it is now. It keeps nothing: reading a small file costs
// far less than the call that needs it, and cannot miss a rotation.
func (t Token) Read() (string, error) { return t.ReadAs("token") }

// ReadAs is Read for a credential that errors should call by another name, such as URL.
func (t Token) ReadAs(name string) (string, error) {
	if t.File == "" {
		token, err := trimmed(t.Value)
		if err != nil {
			return "", fmt.Errorf("the %s %w", name, err)
		}
		return token, nil
	}
	content, err := text.ReadFile(t.File, maxFileSize)
	if err != nil {
		return "", fmt.Errorf("cannot read the %s file: %w", name, err)
	}
	if content, err = text.Decode(content); err != nil {
		return "", fmt.Errorf("the %s file %s, %w", name, t.File, err)
	}
	token, err := trimmed(string(content))
	if err != nil {
		return "", fmt.Errorf("the %s file %s %w", name, t.File, err)
	}
	return token, nil
}

func trimmed(content string) (string, error) {
	switch token := strings.TrimSpace(content); {
	case token == "":
		return "", errors.New("is empty")
	case strings.ContainsFunc(token, unicode.IsControl):
		return "", errors.New("must be one line of text")
	default:
		return token, nil
	}
}
