package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/replicatord/replicatord/internal/fault"
)

const maxFileBytes = 1 << 20

// file walks a document along the known keys only, so no alias or nesting can
// make it do more work than there are keys.
type file struct {
	path   string
	env    func(string) (string, bool)
	values map[string][]value
	// pipelines holds each one's own values, where the file lists some. Nested is set inside one.
	pipelines []map[string][]value
	nested    bool
}

func readFile(path string, env func(string) (string, bool)) (*file, error) {
	text, err := readLimited(path)
	if err != nil {
		return nil, err
	}
	f := &file{path: path, env: env, values: map[string][]value{}}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for found := false; ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return f, nil
		case err != nil:
			// An unquoted password that starts with * would be named as an anchor.
			message := quotedText.ReplaceAllString(strings.TrimPrefix(err.Error(), "yaml: "), "")
			return nil, fault.New(fault.ConfigInvalid, path+": "+message,
				"correct the YAML: indent with spaces, and quote a value that starts with * or holds \": \"")
		case absent(document.Content[0]):
		case found:
			return nil, f.invalid(&document, "a second document starts", "list several pipelines under pipelines")
		default:
			found = true
			if err := f.section(document.Content[0], ""); err != nil {
				return nil, err
			}
		}
	}
}

var quotedText = regexp.MustCompile(` '[^']{2,}'`)

func readLimited(path string) ([]byte, error) {
	var text []byte
	f, err := os.Open(path) //nolint:gosec // the user names the file
	if err == nil {
		defer f.Close()
		text, err = io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	}
	if err != nil {
		return nil, fault.New(fault.ConfigInvalid, "cannot read the configuration: "+err.Error(), "correct --config, or the file's permissions")
	}
	if len(text) > maxFileBytes {
		return nil, fault.New(fault.ConfigInvalid, path+" is larger than 1 MiB", "check that --config names the right file; patterns can stand for many tables")
	}
	return text, nil
}

func (f *file) origin(n *yaml.Node) string { return fmt.Sprintf("%s line %d", f.path, n.Line) }

func (f *file) invalid(n *yaml.Node, what, remedy string) error {
	return fault.New(fault.ConfigInvalid, f.origin(n)+": "+what, remedy)
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func absent(n *yaml.Node) bool { return n.Tag == "!!null" && n.Value == "" }

// children lists the keys that may stand under a prefix.
func children(prefix string) (names []string) {
	for _, k := range keys {
		if rest, ok := strings.CutPrefix(k.path, prefix); ok {
			name, _, _ := strings.Cut(rest, ".")
			names = append(names, name)
		}
	}
	return slices.Compact(names)
}

// keyForm is what a misspelt key looks like. Anything else in a key's place may
// be a password that lacks the space after its colon.
var keyForm = regexp.MustCompile(`^[\w -]{1,40}$`)

func (f *file) section(n *yaml.Node, prefix string) error {
	known := children(prefix)
	if f.nested { // these are the process's
		known = slices.DeleteFunc(known, func(name string) bool { return name == "memory" || name == "listen" || name == "web_config_file" })
	} else if prefix == "" {
		known = append(known, "pipelines")
	}
	if n.Kind != yaml.MappingNode {
		return f.invalid(n, "keys with values are expected here", "write each as `key: value`, with these keys: "+strings.Join(known, ", "))
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		name, content := pair[0], resolve(pair[1])
		path := prefix + name.Value
		at := slices.IndexFunc(keys, func(k key) bool { return k.path == path })
		var err error
		switch {
		case !keyForm.MatchString(name.Value):
			err = f.invalid(name, "this key is unknown", "use one of "+strings.Join(known, ", "))
		case !slices.Contains(known, name.Value):
			err = f.invalid(name, fmt.Sprintf("the key %q is unknown", path), "use one of "+strings.Join(known, ", "))
		case seen[path]:
			err = f.invalid(name, fmt.Sprintf("the key %q is repeated", path), "keep one")
		case path == "pipelines":
			err = f.several(content)
		case at < 0:
			err = f.section(content, path+".")
		case keys[at].list:
			err = f.list(content, path)
		case !absent(content):
			err = f.scalar(content, path)
		}
		if err != nil {
			return err
		}
		seen[path] = true
	}
	return nil
}

func (f *file) list(n *yaml.Node, path string) error {
	if path == "tables" && (absent(n) || n.Kind == yaml.SequenceNode && len(n.Content) == 0) {
		return f.invalid(n, "tables is empty", "list patterns, or remove the key to choose every table")
	}
	if absent(n) {
		return nil
	}
	if n.Kind != yaml.SequenceNode {
		return f.invalid(n, path+" must be a list", "write it as [a.*, b.c], or one `- pattern` on each line")
	}
	for _, item := range n.Content {
		read := f.scalar
		if item = resolve(item); path == "tables" && item.Kind == yaml.MappingNode {
			read = f.entry
		}
		if err := read(item, path); err != nil {
			return err
		}
	}
	return nil
}

const maxPipelines = 100

func (f *file) several(n *yaml.Node) error {
	if n.Kind != yaml.SequenceNode || len(n.Content) == 0 || len(n.Content) > maxPipelines {
		return f.invalid(n, fmt.Sprintf("pipelines must be a list of 1 to %d", maxPipelines), "write each as `- name: …` with its own keys")
	}
	for _, item := range n.Content {
		own := &file{path: f.path, env: f.env, values: map[string][]value{}, nested: true}
		if err := own.section(resolve(item), ""); err != nil {
			return err
		}
		if own.values["name"] == nil {
			return f.invalid(item, "this pipeline has no name", "add `name: …`")
		}
		f.pipelines = append(f.pipelines, own.values)
	}
	return nil
}

// entry reads the long form of a pattern, which has settings of its own.
func (f *file) entry(n *yaml.Node, path string) error {
	own := &file{path: f.path, env: f.env, values: map[string][]value{}}
	for pair := range slices.Chunk(n.Content, 2) {
		name, content := pair[0].Value, resolve(pair[1])
		items, isList := []*yaml.Node{content}, slices.Contains(columnLists, name)
		switch {
		case !slices.Contains(entryKeys, name) || own.values[name] != nil:
			return f.invalid(pair[0], fmt.Sprintf("the key %.40q is unknown or repeated in tables", name), "use these, once each: "+strings.Join(entryKeys, ", "))
		case name == "rename" && content.Kind != yaml.MappingNode:
			return f.invalid(content, "rename needs pairs", "write it as {old_name: new_name}")
		case name == "rename", isList && content.Kind == yaml.SequenceNode:
			items = content.Content
		}
		if len(items) == 0 || len(items) > maxColumns || absent(content) {
			return f.invalid(pair[0], fmt.Sprintf("%s is empty, or has over %d items", name, maxColumns), "give it a value, or remove the key")
		}
		for _, item := range items {
			if err := own.scalar(resolve(item), name); err != nil {
				return err
			}
		}
	}
	if own.values["from"] == nil {
		return f.invalid(n, "this entry of tables has no from", "add `from: database.table`")
	}
	pattern := own.values["from"][0]
	pattern.own = own.values
	f.values[path] = append(f.values[path], pattern)
	return nil
}

var reference = regexp.MustCompile(`\$?\$\{[^}]*\}?`)

// scalar expands variables after parsing, so that their values stay text
// whatever characters they hold.
func (f *file) scalar(n *yaml.Node, path string) (err error) {
	if n.Kind != yaml.ScalarNode || !strings.HasPrefix(n.Tag, "!!") {
		return f.invalid(n, path+" needs a plain value here", "write one value, in quotes if it starts with !, [ or {")
	}
	text := reference.ReplaceAllStringFunc(n.Value, func(match string) string {
		if strings.HasPrefix(match, "$$") {
			return match[1:]
		}
		name, closed := strings.CutSuffix(match[2:], "}")
		text, set := f.env(name)
		switch {
		case !closed || !variableForm.MatchString(name):
			err = f.invalid(n, path+" holds a malformed ${…}", "write ${NAME}, or $${ for the characters themselves")
		case !set:
			err = f.invalid(n, "the variable "+name+" is not set", "export it, or write the value in its place")
		}
		return text
	})
	f.values[path] = append(f.values[path], value{text: text, origin: f.origin(n), rank: fromFile})
	return err
}

var variableForm = regexp.MustCompile(`^[A-Za-z_]\w*$`)
