package tree

import "encoding/json"

// rawObject keeps an object whose type is not known yet. Every single value becomes a string, as it is in a [Node].
func (d *Decoder) rawObject(n *Node, at place) json.RawMessage {
	if n.Kind != Object {
		d.fail(at, "must be %s, not %s", Object, n.Kind)
		return nil
	}
	encoded, _ := json.Marshal(d.plain(n, at)) // strings, lists and maps always encode
	return encoded
}

func (d *Decoder) plain(n *Node, at place) any {
	switch n.Kind {
	case Scalar:
		return n.Text
	case List:
		items := make([]any, len(n.Items))
		for i, item := range n.Items {
			items[i] = d.plain(item, at)
		}
		return items
	case Object:
		fields := map[string]any{}
		for _, f := range n.Fields {
			if _, given := fields[f.Key]; given {
				d.fail(at.child(f.Key, f), "is given twice")
			}
			fields[f.Key] = d.plain(f.Value, at.child(f.Key, f))
		}
		return fields
	case Expression:
		d.fail(at, plainValueRule)
	}
	return nil
}
