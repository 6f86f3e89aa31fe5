package config

import (
	"errors"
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
	// koanf stores the full name of every level of a setting, so deep or long names would cost much memory.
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

// Load merges the file, the variables and the flags, in that order, and checks the result. File may be empty.
//
// The values that koanf merges are tree nodes, so a mistake is reported under the line, variable or flag that it came from.
func Load(file string, environ []string, flags *pflag.FlagSet, blocks Blocks) (Config, error) {
	layer := fileLayer{keys: map[string]tree.Pos{}}
	fromFile := layer.readFile(file)
	if err := layer.problems.Err(); err != nil {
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
	decoder.Decode(layer.toTree(merged.Raw(), ""), "", &config)
	config.check(&decoder)
	config.anchorPaths(&decoder)
	blocks.Check(&decoder, &config)
	config.Warnings = decoder.Problems
	return config, decoder.Problems.Err()
}

// setting returns the key for the name of a variable or a flag, or "" if the name is not a setting.
func (b Blocks) setting(name string) string {
	switch top, _, _ := strings.Cut(name, nesting); {
	case name == "file":
		return "policies"
	case name == notifyKey, slices.Contains(b.Shorthands, name):
		return strings.Join([]string{name, DefaultBlock, "url"}, nesting)
	case slices.Contains(tree.Tags[Config](), top), slices.ContainsFunc(b.Fields, func(f tree.ExtraField) bool { return f.Key == top }):
		return name
	}
	return ""
}

func (b Blocks) fromVariable(name, value string) (string, any) {
	// Keys are lowercased, except the names in a process's env, which are case-sensitive.
	const envKey = nesting + "ENV" + nesting
	key, variable, isEnv := strings.Cut(strings.TrimPrefix(name, envPrefix), envKey)
	key = b.setting(strings.ToLower(key))
	if key == "" || value == "" {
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
