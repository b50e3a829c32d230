package store

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"
	"time"
)

// A file of sums begins with two sectors for commit records. The CRC-32 of the binlog file up to the end of each whole block follows.
const (
	sumsSuffix = ".sums"
	blockSize  = 64 << 10
	sectorSize = 4 << 10
	sumsStart  = 2 * sectorSize
	sumSize    = 4
)

// footprint is what a binlog file and its sums take on disk, with room for the file system's rounding.
func footprint(size uint64) uint64 { return size + size/blockSize*sumSize + sumsStart + 2*sectorSize }

func sumOffset(block uint64) int64 { return int64(sumsStart + block*sumSize) }

// sumBefore returns the CRC of all that precedes a block.
func sumBefore(sums io.ReaderAt, block uint64) (uint32, error) {
	var stored [sumSize]byte
	if block == 0 {
		return 0, nil
	}
	_, err := sums.ReadAt(stored[:], sumOffset(block-1))
	return binary.LittleEndian.Uint32(stored[:]), err
}

// commitRecord says that so much of a file is synced.
type commitRecord struct {
	// Number counts the file's commits. Its lowest bit chooses the sector.
	Number, Size uint64
	// Received is in microseconds since 1970.
	Received int64
	Sum      uint32
}

func (c commitRecord) write(sums io.WriterAt) error {
	encoded, _ := binary.Append(nil, binary.LittleEndian, c) // It fails only for a type without a fixed size.
	_, err := sums.WriteAt(binary.LittleEndian.AppendUint32(encoded, crc32.ChecksumIEEE(encoded)), int64(c.Number%2*sectorSize))
	return err
}

// applyTo returns the file as of this commit.
func (c commitRecord) applyTo(f File) File {
	f.Size, f.Sum, f.Received = c.Size, c.Sum, time.UnixMicro(c.Received)
	return f
}

// readCommits returns the records that are whole, the newer first.
func readCommits(sums io.ReaderAt) (records []commitRecord) {
	for sector := range int64(2) {
		var c commitRecord
		encoded := make([]byte, binary.Size(c)+sumSize)
		if _, err := sums.ReadAt(encoded, sector*sectorSize); err != nil {
			continue
		}
		size, _ := binary.Decode(encoded, binary.LittleEndian, &c)
		if crc32.ChecksumIEEE(encoded[:size]) == binary.LittleEndian.Uint32(encoded[size:]) {
			records = append(records, c)
		}
	}
	slices.SortFunc(records, func(a, b commitRecord) int { return cmp.Compare(b.Number, a.Number) })
	return records
}
