package manifest

import (
	"bytes"
	"encoding/json"
	"io"

	"go.yaml.in/yaml/v4"

	"hpad/internal/tree"
)

// WriteJSON writes a policy, a status or a list of them, indented.
func WriteJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// WriteYAML writes each value as a document, with the same fields in the same order as WriteJSON.
func WriteYAML[T any](w io.Writer, values ...T) error {
	dumper, err := yaml.NewDumper(w, yaml.WithLineWidth(-1))
	if err != nil {
		return err
	}
	for _, value := range values {
		var data bytes.Buffer
		var document yaml.Node
		if err := WriteJSON(&data, value); err != nil {
			return err
		}
		if err := yaml.Load(tree.JSONAsYAML(data.Bytes()), &document); err != nil {
			return err
		}
		toBlockStyle(&document)
		if err := dumper.Dump(&document); err != nil {
			return err
		}
	}
	return dumper.Close()
}

func toBlockStyle(node *yaml.Node) {
	node.Style = 0
	for _, child := range node.Content {
		toBlockStyle(child)
	}
}
