package store

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// DamageError says that a file does not hold what was written to it.
type DamageError struct {
	Path string
	// Offset begins the first block that was found wrong.
	Offset uint64
	// Lost is set once the source lacks the file, or has not answered for long.
	Lost bool
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("the relay's file %s is damaged at or after offset %d", e.Path, e.Offset)
}

// blocks reads a file a block at a time, and checks each one.
type blocks struct {
	disk       Disk
	path       string
	data, sums DiskFile
	// checked holds the start of one block, or all of it. Sum is the file's CRC up to the end of those bytes.
	checked []byte
	number  uint64
	sum     uint32
}

// from returns the checked bytes from an offset to the end of its block, or of the file. The offset must lie within the file.
func (b *blocks) from(f File, offset uint64) ([]byte, error) {
	number, within := offset/blockSize, int(offset%blockSize)
	if number == b.number && within < len(b.checked) {
		return b.checked[within:], nil
	}
	err := b.load(f, number)
	if err != nil { // The file may have been fetched again, and so replaced, since it was opened.
		b.close()
		err = b.load(f, number)
	}
	switch {
	case errors.Is(err, errWrongSum), errors.Is(err, io.EOF), errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.EIO):
		return nil, &DamageError{Path: b.path, Offset: number * blockSize}
	case err != nil:
		return nil, explain(err)
	}
	return b.checked[within:], nil
}

var errWrongSum = errors.New("a block fails its checksum")

// load reads only what is new of the block that it has read last, as a reader at the end of the open file needs.
func (b *blocks) load(f File, number uint64) (err error) {
	if err := b.open(); err != nil {
		return err
	}
	if number != b.number || len(b.checked) == 0 {
		b.checked, b.number = b.checked[:0], number
		if b.sum, err = sumBefore(b.sums, number); err != nil {
			return err
		}
	}
	start, wanted := number*blockSize, f.Sum
	if start+blockSize < f.Size {
		if wanted, err = sumBefore(b.sums, number+1); err != nil {
			return err
		}
	}
	added := b.checked[len(b.checked):min(blockSize, f.Size-start)]
	if _, err := b.data.ReadAt(added, int64(start)+int64(len(b.checked))); err != nil {
		return err
	}
	if crc32.Update(b.sum, crc32.IEEETable, added) != wanted {
		return errWrongSum
	}
	b.checked, b.sum = b.checked[:len(b.checked)+len(added)], wanted
	return nil
}

// sumUpTo returns the CRC of the file's bytes before an offset, which is not 0.
func (b *blocks) sumUpTo(f File, offset uint64) (uint32, error) {
	if _, err := b.from(f, offset-1); err != nil {
		return 0, err
	}
	before, err := sumBefore(b.sums, b.number)
	return crc32.Update(before, crc32.IEEETable, b.checked[:offset-b.number*blockSize]), explain(err)
}

func (b *blocks) open() error {
	if b.data != nil {
		return nil
	}
	var dataErr, sumsErr error
	b.data, dataErr = b.disk.Open(b.path, os.O_RDONLY)
	b.sums, sumsErr = b.disk.Open(b.path+sumsSuffix, os.O_RDONLY)
	if err := cmp.Or(dataErr, sumsErr); err != nil {
		b.close()
		return err
	}
	if b.checked == nil {
		b.checked = make([]byte, 0, blockSize)
	}
	return nil
}

func (b *blocks) close() {
	for _, f := range []DiskFile{b.data, b.sums} {
		if f != nil {
			_ = f.Close()
		}
	}
	b.data, b.sums, b.checked = nil, nil, b.checked[:0]
}
