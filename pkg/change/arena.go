package change

const blockSize = 256 << 10

// Arena holds rows in blocks that it reuses, so that a steady stream of rows
// allocates nothing.
type Arena struct {
	blocks [][]byte
	used   int    // blocks handed out
	free   []byte // the rest of the newest of them
	size   int
}

// Tail returns an empty row to append to. Pass the finished row to Keep, or drop it, before calling Tail again.
func (a *Arena) Tail() Row {
	if cap(a.free) < blockSize/64 {
		a.advance()
	}
	return a.free
}

func (a *Arena) advance() {
	if a.used == len(a.blocks) {
		a.blocks = append(a.blocks, make([]byte, 0, blockSize))
	}
	a.size += cap(a.free)
	a.free = a.blocks[a.used]
	a.used++
}

// Keep stores a row that was built on Tail. The result is valid until Reset.
func (a *Arena) Keep(r Row) Row {
	if len(r) > cap(a.free) { // append moved it out of the block
		if len(r) > blockSize/4 {
			a.size += cap(r)
			return r
		}
		a.advance()
		r = append(a.free, r...)
	}
	a.free = a.free[len(r):len(r)]
	a.size += len(r)
	return r[:len(r):len(r)]
}

// Size is the bytes in use.
func (a *Arena) Size() int { return a.size }

// Reset forgets every row. It keeps only the blocks that were in use, so
// memory goes back after a burst.
func (a *Arena) Reset() {
	keep := min(len(a.blocks), max(a.used, len(a.blocks)/2, 1))
	clear(a.blocks[keep:])
	*a = Arena{blocks: a.blocks[:keep]}
}
