package config

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/knadh/koanf/providers/confmap"
	"github.com/knadh/koanf/providers/env/v2"
	"github.com/knadh/koanf/providers/posflag"
	"github.com/knadh/koanf/v2"
	"github.com/spf13/pflag"

	"hpad/internal/tree"
)

const (
	envPrefix = "HPAD_"
	// nesting separates the levels of a key, as in HPAD_NOMAD__ADDRESS. One underscore is part of a name.
	nesting = "__"
	// koanf spells out each level of the name of each setting.
	maxDepth, maxPathSize = 10, 250
)

// Blocks is the drivers' part of the config.
type Blocks struct {
	Fields []tree.ExtraField
	// Shorthands are the keys whose flag or variable, given a plain value, sets the url of their default block.
	Shorthands []string
	// Check reports the mistakes in the decoded blocks.
	Check func(*tree.Decoder, *Config)
}

// Load merges the layers and checks the result. File may be empty.
//
// The values that koanf merges are tree nodes, so a mistake is reported under the line, variable or flag that it came from.
func Load(file string, environ []string, flags *pflag.FlagSet, blocks Blocks) (Config, error) {
	layers := layers{keys: map[string]tree.Pos{}}
	fromFile := layers.readFile(file)
	if err := layers.problems.Err(); err != nil {
		return Config{}, err
	}

	merged := koanf.New(nesting)
	err := errors.Join(
		merged.Load(confmap.Provider(fromFile, ""), nil),
		merged.Load(env.Provider(nesting, env.Opt{Prefix: envPrefix, EnvironFunc: func() []string { return environ }, TransformFunc: blocks.fromVariable}), nil),
		merged.Load(posflag.ProviderWithFlag(flags, nesting, nil, blocks.fromFlag), nil))
	if err != nil {
		return Config{}, err
	}

	var config Config
	decoder := tree.Decoder{File: file, ExtraFields: blocks.Fields}
	decoder.Decode(layers.toTree(merged.Raw(), ""), "", &config)
	config.check(&decoder)
	config.anchorPaths(&decoder)
	blocks.Check(&decoder, &config)
	config.Warnings = decoder.Problems
	return config, decoder.Problems.Err()
}

// setting returns the key for a variable's or a flag's name, and "" for one that is no setting.
func (b Blocks) setting(name string) string {
	switch top, _, _ := strings.Cut(name, nesting); {
	case name == "file":
		return "policies"
	case slices.Contains(b.Shorthands, name):
		return strings.Join([]string{name, DefaultBlock, "url"}, nesting)
	case slices.Contains(tree.Tags[Config](), top), slices.ContainsFunc(b.Fields, func(f tree.ExtraField) bool { return f.Key == top }):
		return name
	}
	return ""
}

func (b Blocks) fromVariable(name, value string) (string, any) {
	// The names in a process's env are the one place where case counts.
	const envKey = nesting + "ENV" + nesting
	key, variable, isEnv := strings.Cut(strings.TrimPrefix(name, envPrefix), envKey)
	if key = b.setting(strings.ToLower(key)); key == "" || value == "" {
		return "", nil
	}
	pos := tree.Pos{File: name}
	switch {
	case isEnv:
		return key + strings.ToLower(envKey) + variable, tree.NewScalar(pos, value)
	case strings.HasPrefix(value, "[") && strings.HasSuffix(value, "]"):
		if list, problems := tree.ReadEmbedded(tree.NewScalar(pos, value), ""); problems == nil {
			return key, list
		}
	case key == "policies":
		return key, list(pos, strings.Split(value, ","))
	}
	return key, tree.NewScalar(pos, value)
}

func (b Blocks) fromFlag(flag *pflag.Flag) (string, any) {
	key := b.setting(strings.ReplaceAll(flag.Name, "-", "_"))
	pos := tree.Pos{File: "--" + flag.Name}
	if key == "" || !flag.Changed {
		return "", nil
	}
	if repeated, ok := flag.Value.(pflag.SliceValue); ok {
		return key, list(pos, repeated.GetSlice())
	}
	return key, tree.NewScalar(pos, flag.Value.String())
}

func list(pos tree.Pos, items []string) *tree.Node {
	node := &tree.Node{Kind: tree.List, Pos: pos}
	for _, item := range items {
		node.Items = append(node.Items, tree.NewScalar(pos, item))
	}
	return node
}

// layers converts between trees and the nested maps that koanf merges.
type layers struct {
	// keys has the position of each key of the file, which a map cannot hold.
	keys     map[string]tree.Pos
	problems tree.Problems
}

func (l *layers) readFile(file string) map[string]any {
	settings := map[string]any{}
	if file == "" {
		return settings
	}
	parsed := tree.ReadFile(file)
	l.problems = parsed.Problems
	for _, document := range parsed.Documents {
		switch {
		case document.Kind != tree.Object:
			l.problems.Errorf(document.Pos, "", "must be an object of settings, not %s", document.Kind)
		case document.Get("apiVersion") != nil || document.Get("hpa") != nil:
			l.problems.Errorf(document.Pos, "", "this is a policy, not the agent's config: pass it with -f")
		default:
			l.toMap(document, "", 1, settings)
		}
	}
	return settings
}

// toMap merges objects that share a key, as repeated HCL blocks do.
func (l *layers) toMap(object *tree.Node, path string, depth int, into map[string]any) {
	for _, f := range object.Fields {
		path := tree.Join(path, f.Key)
		child, isMap := into[f.Key].(map[string]any)
		switch _, given := into[f.Key]; {
		case depth > maxDepth || len(path) > maxPathSize:
			l.problems.Errorf(f.Pos, path, "is past the limit of %d levels and %d bytes for a setting's name", maxDepth, maxPathSize)
		case given && (!isMap || f.Value.Kind != tree.Object):
			l.problems.Errorf(f.Pos, path, "is given twice")
		case f.Value.Kind != tree.Object:
			into[f.Key], l.keys[path] = f.Value, f.Pos
		default:
			if !isMap {
				child = map[string]any{}
				into[f.Key], l.keys[path] = child, f.Pos
			}
			l.toMap(f.Value, path, depth+1, child)
		}
	}
}

func (l *layers) toTree(settings map[string]any, path string) *tree.Node {
	object := &tree.Node{Kind: tree.Object, Pos: l.keys[path]}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		path := tree.Join(path, key)
		value, isLeaf := settings[key].(*tree.Node)
		if child, ok := settings[key].(map[string]any); ok && !isLeaf {
			value = l.toTree(child, path)
		}
		pos := l.keys[path]
		if pos.File != value.Pos.File {
			pos = value.Pos
		}
		object.Fields = append(object.Fields, tree.Field{Key: key, Pos: pos, Value: value})
		object.Pos = cmp.Or(object.Pos, pos)
	}
	return object
}
