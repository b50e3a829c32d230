package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"os"
)

// The index and the list of readers are JSON, after a line with its checksum.

type record interface {
	*index | *map[string]checkpoint
}

func saveRecord[R record](disk Disk, name string, r R) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return replaceFile(disk, name, append(checksumLine(text), text...))
}

// loadRecord leaves the record alone if there is no such file.
func loadRecord[R record](disk Disk, name string, r R) error {
	f, err := disk.Open(name, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer f.Close()
	content, err := io.ReadAll(io.NewSectionReader(f, 0, math.MaxInt64))
	if err != nil {
		return err
	}
	_, text, _ := bytes.Cut(content, []byte("\n"))
	if !bytes.HasPrefix(content, checksumLine(text)) || json.Unmarshal(text, r) != nil {
		return errUnreadable("the file " + name + " in --dir")
	}
	return nil
}

func checksumLine(text []byte) []byte {
	return fmt.Appendf(nil, "crc32 %08x\n", crc32.ChecksumIEEE(text))
}
