package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxPipelines = 100
	maxColumns   = 4096
)

// file collects the values of a document, or of one pipeline or entry in it, by their keys.
type file struct {
	*document
	env    func(string) (string, bool)
	rank   rank
	values values
	// pipelines holds each one's own values, where the file lists some.
	pipelines []values
}

func parseFile(path string, text []byte, env func(string) (string, bool)) (*file, error) {
	d, err := parseDocument(path, text)
	if err != nil {
		return nil, err
	}
	f := &file{document: d, env: env, rank: fromFile, values: values{}}
	if d.root == nil {
		return f, nil
	}
	return f, f.section(d.root, "", append(children(""), "pipelines"))
}

func (f *file) part(r rank) *file {
	return &file{document: f.document, env: f.env, rank: r, values: values{}}
}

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

// keyForm matches text that could be a misspelt key, which an error may quote. Anything else in a key's place may be a password
// that lacks the space after its colon. And within braces, a key without a value may be the rest of a password that has a
// comma.
var keyForm = regexp.MustCompile(`^[\w.-]{1,40}$`)

// pairs reads each key of a YAML mapping. A key must be known, and appear only once.
func (f *file) pairs(n *yaml.Node, prefix string, known []string, read func(name, content *yaml.Node) error) error {
	choices := strings.Join(known, ", ")
	if n.Kind != yaml.MappingNode {
		return f.invalid(n, "keys with values are expected here", "write each as `key: value`, with these keys: "+choices)
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		name, content := pair[0], resolve(pair[1])
		switch {
		case seen[name.Value]:
			return f.invalid(name, fmt.Sprintf("the key %q is repeated", prefix+name.Value), "keep one")
		case slices.Contains(known, name.Value):
		case name.Tag == "!!merge":
			return f.invalid(name, "keys cannot be merged with <<", "write them out, or at the top, where they are every pipeline's defaults")
		case keyForm.MatchString(name.Value) && !absent(content):
			return f.invalid(name, fmt.Sprintf("the key %q is unknown", prefix+name.Value), "use one of "+choices)
		default:
			return f.invalid(name, "this key is unknown", "use one of "+choices)
		}
		if err := read(name, content); err != nil {
			return err
		}
		seen[name.Value] = true
	}
	return nil
}

func (f *file) section(n *yaml.Node, prefix string, known []string) error {
	return f.pairs(n, prefix, known, func(name, content *yaml.Node) error {
		path := prefix + name.Value
		at := slices.IndexFunc(keys, func(k key) bool { return k.path == path })
		switch {
		case path == "pipelines":
			return f.several(content)
		case path == "tables" && (absent(content) || content.Kind == yaml.SequenceNode && len(content.Content) == 0):
			return f.invalid(name, "tables is empty", "list patterns, or remove the key to choose every table")
		case isPassword(path) && swallowed(name, content):
			return f.invalid(name, "YAML takes some of "+path+" for a comment, an anchor or null", "put it in 'single quotes'")
		case absent(content):
			return nil
		case at < 0:
			return f.section(content, path+".", children(path+"."))
		case keys[at].list:
			return f.list(content, path)
		}
		return f.scalar(content, path)
	})
}

func isPassword(path string) bool { return strings.HasSuffix(path, ".password") || path == "mask_key" }

var tightComment = regexp.MustCompile(`^#\S`)

// swallowed reports whether YAML may have read some of an unquoted value as its own syntax.
func swallowed(name, content *yaml.Node) bool {
	return content.Style == 0 && tightComment.MatchString(name.LineComment+content.LineComment) ||
		absent(content) && content.Value+content.Anchor != ""
}

func (f *file) list(n *yaml.Node, path string) error {
	if n.Kind != yaml.SequenceNode {
		return f.invalid(n, path+" must be a list", "write it as [a, b], or one `- item` on each line")
	}
	for _, item := range n.Content {
		read := f.scalar
		item = resolve(item)
		if entryKeys[path] != nil && item.Kind == yaml.MappingNode {
			read = f.entry
		}
		if err := read(item, path); err != nil {
			return err
		}
	}
	return nil
}

func (f *file) several(n *yaml.Node) error {
	if n.Kind != yaml.SequenceNode || len(n.Content) == 0 || len(n.Content) > maxPipelines {
		return f.invalid(n, fmt.Sprintf("pipelines must be a list of 1 to %d", maxPipelines), "write each as `- name: …` with its own keys")
	}
	known := slices.DeleteFunc(children(""), func(name string) bool { return slices.Contains(processKeys, name) })
	for _, item := range n.Content {
		own := f.part(fromPipeline)
		if err := own.section(resolve(item), "", known); err != nil {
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
	own := f.part(f.rank)
	if err := f.pairs(n, "", entryKeys[path], own.entryKey); err != nil {
		return err
	}
	if own.values["from"] == nil {
		return f.invalid(n, "this entry of "+path+" has no from", "add `from: database.table`")
	}
	pattern := own.values["from"][0]
	pattern.own = own.values
	f.values[path] = append(f.values[path], pattern)
	return nil
}

func (f *file) entryKey(name, content *yaml.Node) error {
	items, most := []*yaml.Node{content}, maxColumns
	switch {
	case name.Value == "rename" && content.Kind != yaml.MappingNode:
		return f.invalid(content, "rename needs pairs", "write it as {old_name: new_name}")
	case name.Value == "mask" && content.Kind != yaml.MappingNode:
		return f.invalid(content, "mask needs pairs", "write it as {column: hash}")
	case name.Value == "rename" || name.Value == "mask":
		items, most = content.Content, 2*maxColumns
	case content.Kind == yaml.SequenceNode && slices.Contains(columnLists, name.Value):
		items = content.Content
	}
	switch {
	case len(items) == 0 || absent(content):
		return f.invalid(name, name.Value+" is empty", "give it a value, or remove the key")
	case len(items) > most:
		return f.invalid(name, fmt.Sprintf("%s names over %d columns", name.Value, maxColumns), "list each of the table's at most once")
	}
	for _, item := range items {
		if item = resolve(item); name.Value == "mask" {
			item = maskAsText(item)
		}
		if err := f.scalar(item, name.Value); err != nil {
			return err
		}
	}
	return nil
}

// maskAsText turns a mask that has an argument, as {keep_last: 4} does, into a plain value.
func maskAsText(n *yaml.Node) *yaml.Node {
	if n.Kind != yaml.MappingNode || len(n.Content) != 2 {
		return n
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Line: n.Line, Value: n.Content[0].Value + ": " + resolve(n.Content[1]).Value}
}

// scalar takes a value exactly as it is written, so that `007` and `no` stay text.
func (f *file) scalar(n *yaml.Node, path string) error {
	if n.Kind != yaml.ScalarNode || n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str" {
		return f.invalid(n, path+" needs a plain value here", "write one value, in quotes if it starts with !, [ or { or holds \": \"")
	}
	text, err := f.expand(n, path)
	f.values[path] = append(f.values[path], value{text: text, origin: f.origin(n), rank: f.rank})
	return err
}

var (
	reference    = regexp.MustCompile(`\$?\$\{[^}]*\}?`)
	variableForm = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// expand substitutes the environment variables. It runs after parsing, so that their values stay text whatever they contain.
func (f *file) expand(n *yaml.Node, path string) (text string, err error) {
	const literally = "write $${ for the characters ${ themselves"
	text = reference.ReplaceAllStringFunc(n.Value, func(match string) string {
		if strings.HasPrefix(match, "$$") {
			return match[1:]
		}
		name, closed := strings.CutSuffix(match[2:], "}")
		text, set := f.env(name)
		switch {
		case !closed || !variableForm.MatchString(name):
			err = f.invalid(n, path+" holds a malformed ${…}", "write ${NAME}, without a default; "+literally)
		case set:
		case isPassword(path) && match != strings.TrimSpace(n.Value): // the name may be part of the password
			err = f.invalid(n, path+" holds a ${…} whose variable is not set", "export it, or "+literally)
		default:
			err = f.invalid(n, "the variable "+name+" is not set", "export it, or write the value in its place")
		}
		return text
	})
	return text, err
}
