package manifest

import (
	"encoding/json"
	"io"

	"go.yaml.in/yaml/v4"
)

// WriteJSON writes a policy, a status or a list of them, indented.
func WriteJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// WriteYAML writes the same fields in the same order as WriteJSON.
func WriteYAML[T any](w io.Writer, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	var document yaml.Node
	if err := yaml.Load(data, &document); err != nil {
		return err
	}
	toBlockStyle(&document)
	if data, err = yaml.Dump(&document, yaml.WithLineWidth(-1)); err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}

func toBlockStyle(node *yaml.Node) {
	node.Style = 0
	for _, child := range node.Content {
		toBlockStyle(child)
	}
}
