package jsondoc

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/replicatord/replicatord/internal/encoding/cell"
)

// The operations of a partial update.
const (
	replace = iota
	insert
	remove
)

// AppendPatched appends the cell for a stored document after the differences
// that binlog_row_value_options=PARTIAL_JSON logs.
func AppendPatched(dst, stored, diffs []byte) ([]byte, error) {
	doc := root(stored)
	p := printer{out: dst, budget: len(stored) + len(diffs)}
	openable := p.budget
	for len(diffs) > 0 {
		op := diffs[0]
		path, rest, ok := cutField(diffs[1:])
		var value []byte
		if ok && op != remove {
			value, rest, ok = cutField(rest)
		}
		path, rooted := bytes.CutPrefix(path, []byte("$"))
		if !ok || !rooted || op > remove || !doc.patch(op, path, root(value), &openable) {
			return dst, cell.ErrMalformed
		}
		diffs = rest
	}
	err := p.value(&doc, 0)
	return p.out, err
}

func cutField(b []byte) (field, rest []byte, ok bool) {
	n, head := cell.Length(b)
	if head == 0 || n > uint64(len(b)-head) {
		return nil, nil, false
	}
	return b[head : head+int(n)], b[head+int(n):], true
}

func (n *node) patch(op byte, path []byte, value node, openable *int) bool {
	for len(path) > 0 {
		if !n.open(openable) {
			return false
		}
		at, found, key, rest := n.step(path)
		switch {
		case at < 0:
			return false
		case len(rest) == 0 && op == insert && (n.isArray() || !found):
			n.members = slices.Insert(n.members, at, member{key: key, value: value})
			return true
		case !found:
			return false
		case len(rest) == 0 && op == remove:
			n.members = slices.Delete(n.members, at, at+1)
			return true
		}
		n, path = &n.members[at].value, rest
	}
	*n = value
	return op != remove
}

func (n *node) open(openable *int) bool {
	if n.opened || n.kind > largeArray {
		return n.opened
	}
	t, err := n.table()
	if *openable -= t.count; err != nil || *openable < 0 {
		return false
	}
	n.members = make([]member, t.count)
	for i := range n.members {
		if n.members[i], err = t.member(i); err != nil {
			return false
		}
	}
	n.opened = true
	return true
}

// step follows the first leg of a path. It returns where that member is, or
// would be inserted; -1 if the leg does not suit the node.
func (n *node) step(path []byte) (at int, found bool, key, rest []byte) {
	if path[0] == '[' && n.isArray() {
		leg, rest, _ := bytes.Cut(path[1:], []byte("]"))
		number, fromEnd := bytes.CutPrefix(leg, []byte("last"))
		if fromEnd && len(number) == 0 {
			number = []byte("0")
		}
		at, err := strconv.Atoi(string(bytes.ReplaceAll(number, []byte(" "), nil)))
		if err != nil {
			return -1, false, nil, nil
		}
		if fromEnd {
			at += len(n.members) - 1
		}
		return min(max(at, 0), len(n.members)), at >= 0 && at < len(n.members), nil, rest
	}
	if path[0] != '.' || len(path) == 1 || !n.isObject() {
		return -1, false, nil, nil
	}
	key, rest = path[1:], nil
	if key[0] == '"' {
		var text string
		end := token(key)
		if json.Unmarshal(key[:end], &text) != nil {
			return -1, false, nil, nil
		}
		key, rest = []byte(text), key[end:]
	} else if end := bytes.IndexAny(key, ".["); end >= 0 {
		key, rest = key[:end], key[end:]
	}
	// Members are kept by the length of their key, then by its bytes.
	at, found = slices.BinarySearchFunc(n.members, key, func(m member, key []byte) int {
		return cmp.Or(cmp.Compare(len(m.key), len(key)), bytes.Compare(m.key, key))
	})
	return at, found, key, rest
}
