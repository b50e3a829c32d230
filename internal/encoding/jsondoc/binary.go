package jsondoc

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"strconv"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/replicatord/replicatord/internal/encoding/cell"
)

// The types of MySQL's binary JSON.
const (
	smallObject = iota
	largeObject
	smallArray
	largeArray
	literal
	int16Value
	uint16Value
	int32Value
	uint32Value
	int64Value
	uint64Value
	doubleValue
	stringValue
	opaqueValue = 15
)

// The server allows 100 levels.
const maxDepth = 110

// node is a value in binary JSON. A container is opened only to be patched.
type node struct {
	kind    byte
	data    []byte
	opened  bool
	members []member
}

type member struct {
	key   []byte
	value node
}

func root(stored []byte) node {
	if len(stored) == 0 { // a NOT NULL column that was added to old rows
		return node{kind: literal, data: []byte{0}}
	}
	return node{kind: stored[0], data: stored[1:]}
}

func (n *node) isObject() bool { return n.kind <= largeObject }
func (n *node) isArray() bool  { return n.kind == smallArray || n.kind == largeArray }

// table is the head of a stored container.
type table struct {
	data          []byte
	count, width  int
	keyed         bool
	keys, entries []byte
}

func (n *node) table() (table, error) {
	t := table{width: 2 + 2*int(n.kind&1), keyed: n.isObject()}
	if len(n.data) < 2*t.width {
		return t, cell.ErrMalformed
	}
	count, size := cell.LittleEndian(n.data[:t.width]), cell.LittleEndian(n.data[t.width:2*t.width])
	keysEnd := uint64(2 * t.width)
	if t.keyed {
		keysEnd += count * uint64(t.width+2)
	}
	if size > uint64(len(n.data)) || keysEnd+count*uint64(t.width+1) > size {
		return t, cell.ErrMalformed
	}
	t.data, t.count = n.data[:size], int(count)
	t.keys, t.entries = t.data[2*t.width:], t.data[keysEnd:]
	return t, nil
}

func (t *table) member(i int) (member, error) {
	var m member
	if t.keyed {
		entry := t.keys[i*(t.width+2):]
		start, length := cell.LittleEndian(entry[:t.width]), cell.LittleEndian(entry[t.width:t.width+2])
		if start+length > uint64(len(t.data)) {
			return m, cell.ErrMalformed
		}
		m.key = t.data[start : start+length]
	}
	entry := t.entries[i*(t.width+1):]
	m.value = node{kind: entry[0], data: entry[1 : 1+t.width]}
	if inlined := m.value.kind >= literal && int(m.value.kind) <= uint16Value+t.width-2; !inlined {
		start := cell.LittleEndian(m.value.data)
		if start > uint64(len(t.data)) {
			return m, cell.ErrMalformed
		}
		m.value.data = t.data[start:]
	}
	return m, nil
}

// printer spends from a budget of the input's size, so that offsets that point
// at shared bytes cannot inflate the output.
type printer struct {
	out    []byte
	budget int
}

// AppendStored appends the cell for a document in binary form.
func AppendStored(dst, stored []byte) ([]byte, error) {
	p := printer{out: dst, budget: len(stored)}
	n := root(stored)
	err := p.value(&n, 0)
	return p.out, err
}

func (p *printer) value(n *node, depth int) error {
	if n.kind > largeArray {
		return p.scalar(n)
	}
	t := table{count: len(n.members)}
	if !n.opened {
		var err error
		if t, err = n.table(); err != nil {
			return err
		}
	}
	brackets := "[]"
	if n.isObject() {
		brackets = "{}"
	}
	p.out = append(p.out, brackets[0])
	for i := range t.count {
		var m member
		var err error
		if n.opened {
			m = n.members[i]
		} else if m, err = t.member(i); err != nil {
			return err
		}
		if p.budget -= 1 + len(m.key); p.budget < 0 || depth > maxDepth {
			return cell.ErrMalformed
		}
		if i > 0 {
			p.out = append(p.out, ", "...)
		}
		if n.isObject() {
			p.out = append(appendString(p.out, m.key), ": "...)
		}
		if err := p.value(&m.value, depth+1); err != nil {
			return err
		}
	}
	p.out = append(p.out, brackets[1])
	return nil
}

func (p *printer) scalar(n *node) error {
	if n.kind == stringValue || n.kind == opaqueValue {
		return p.sized(n)
	}
	if n.kind > doubleValue {
		return cell.ErrMalformed
	}
	size := int("\x01\x02\x02\x04\x04\x08\x08\x08"[n.kind-literal])
	if len(n.data) < size {
		return cell.ErrMalformed
	}
	bits := cell.LittleEndian(n.data[:size])
	switch n.kind {
	case literal:
		if bits > 2 {
			return cell.ErrMalformed
		}
		p.out = append(p.out, [...]string{"null", "true", "false"}[bits]...)
	case int16Value, int32Value, int64Value:
		p.out = appendSigned(p.out, cell.Signed(bits, size))
	case doubleValue:
		f := math.Float64frombits(bits)
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return cell.ErrMalformed
		}
		p.out = appendDouble(p.out, f)
	default:
		p.out = appendUnsigned(p.out, bits)
	}
	return nil
}

func (p *printer) sized(n *node) error {
	data := n.data
	if n.kind == opaqueValue && len(data) > 0 {
		data = data[1:]
	}
	length, head := binary.Uvarint(data)
	if head <= 0 || length > uint64(len(data)-head) {
		return cell.ErrMalformed
	}
	data = data[head : head+int(length)]
	if p.budget -= len(data); p.budget < 0 {
		return cell.ErrMalformed
	}
	if n.kind == stringValue {
		p.out = appendString(p.out, data)
		return nil
	}
	return p.opaque(n.data[0], data)
}

func (p *printer) opaque(columnType byte, data []byte) error {
	out := p.out
	out = append(out, markStart)
	packed := cell.LittleEndian(data[:min(8, len(data))])
	switch columnType {
	case gomysql.MYSQL_TYPE_NEWDECIMAL:
		if len(data) < 3 || len(data)-2 != cell.DecimalSize(int(data[0]), int(data[1])) {
			return cell.ErrMalformed
		}
		p.out = append(cell.AppendDecimal(append(out, markDecimal), data[2:], int(data[0]), int(data[1])), markEnd)
		return nil
	case gomysql.MYSQL_TYPE_DATE:
		out = cell.AppendPackedDate(append(out, markDate, '"'), packed)
	case gomysql.MYSQL_TYPE_TIME:
		out = cell.AppendPackedTime(append(out, markTime, '"'), int64(packed), 6)
	case gomysql.MYSQL_TYPE_DATETIME:
		out = cell.AppendPackedDateTime(append(out, markDateTime, '"'), packed, 6)
	case gomysql.MYSQL_TYPE_TIMESTAMP:
		out = cell.AppendPackedDateTime(append(out, markTimestamp, '"'), packed, 6)
	default:
		out = append(strconv.AppendUint(append(append(out, markOpaque), opaquePrefix...), uint64(columnType), 10), ':')
		const line = 57 // the server breaks base64 after 76 characters
		for ; len(data) > line; data = data[line:] {
			out = append(base64.StdEncoding.AppendEncode(out, data[:line]), `\n`...)
		}
		out = base64.StdEncoding.AppendEncode(out, data)
	}
	out = append(out, '"', markEnd)
	p.out = out
	return nil
}

const opaquePrefix = `"base64:type`
