package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
)

// writeSize is how much is gathered for one write.
const writeSize = 256 << 10

// fileWriter appends to a binlog file and to its sums.
type fileWriter struct {
	data, sums DiskFile
	// size and sum are of all that was appended. The last bytes and the last blocks' sums may still be waiting here.
	size               uint64
	sum                uint32
	waiting, blockSums []byte
	// makeRoom is told, before a write, the size that the file will have and by how much that is more.
	makeRoom func(size, growth uint64) error
}

// openWriter cuts a file back to what is given of it, and makes it if it is missing.
func openWriter(disk Disk, path string, f File, makeRoom func(size, growth uint64) error) (_ *fileWriter, err error) {
	w := &fileWriter{size: f.Size, sum: f.Sum, makeRoom: makeRoom}
	if w.data, err = disk.Open(path, os.O_RDWR|os.O_CREATE); err != nil {
		return nil, err
	}
	if w.sums, err = disk.Open(path+sumsSuffix, os.O_RDWR|os.O_CREATE); err != nil {
		_ = w.data.Close()
		return nil, err
	}
	if err = w.data.Truncate(int64(f.Size)); err == nil && f.Size == 0 { // Old commit records could outrank the new ones.
		err = w.sums.Truncate(0)
	}
	if err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func (w *fileWriter) close() { _, _ = w.data.Close(), w.sums.Close() }

func (w *fileWriter) append(p []byte) error {
	for len(p) > 0 {
		piece := p[:min(uint64(len(p)), blockSize-w.size%blockSize)]
		p = p[len(piece):]
		w.waiting = append(w.waiting, piece...)
		w.size, w.sum = w.size+uint64(len(piece)), crc32.Update(w.sum, crc32.IEEETable, piece)
		if w.size%blockSize != 0 {
			continue
		}
		w.blockSums = binary.LittleEndian.AppendUint32(w.blockSums, w.sum)
		if len(w.waiting) >= writeSize {
			if err := w.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *fileWriter) flush() error {
	if len(w.waiting) == 0 {
		return nil
	}
	if err := w.makeRoom(w.size, uint64(len(w.waiting))); err != nil {
		return err
	}
	_, err := w.data.WriteAt(w.waiting, int64(w.size)-int64(len(w.waiting)))
	if err == nil && len(w.blockSums) > 0 {
		_, err = w.sums.WriteAt(w.blockSums, sumOffset(w.size/blockSize)-int64(len(w.blockSums)))
	}
	if err == nil {
		w.waiting, w.blockSums = w.waiting[:0], w.blockSums[:0]
	}
	return err
}

// commit makes bytes last that have been flushed. It may run beside append and flush.
func (w *fileWriter) commit(record commitRecord) error {
	if err := record.write(w.sums); err != nil {
		return err
	}
	return w.sync()
}

func (w *fileWriter) sync() error {
	sumsSynced := make(chan error)
	go func() { sumsSynced <- w.sums.Sync() }()
	return errors.Join(w.data.Sync(), <-sumsSynced)
}

// commitAll is commit for all that was appended.
func (w *fileWriter) commitAll(record commitRecord) error {
	if err := w.flush(); err != nil {
		return err
	}
	return w.commit(record)
}

// finish syncs a file that is being closed at a size, and drops what was appended after that. It writes no commit record, since
// those must end between two transactions, and the index will have the size.
func (w *fileWriter) finish(size uint64) error {
	if size == w.size {
		if err := w.flush(); err != nil {
			return err
		}
	}
	return cmp.Or(w.data.Truncate(int64(size)), w.sync())
}
