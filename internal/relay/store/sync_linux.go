package store

import (
	"os"

	"golang.org/x/sys/unix"
)

type dataFile struct{ *os.File }

// Sync leaves out the file's times. A commit record is written in place, and so needs no entry in the file system's journal.
func (f dataFile) Sync() error {
	return os.NewSyscallError("fdatasync "+f.Name(), unix.Fdatasync(int(f.Fd())))
}
