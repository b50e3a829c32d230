package servers

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	// memoryRoot is Linux's file system in memory. It is used only while it has memoryRoom bytes free.
	memoryRoot   = "/dev/shm"
	memoryRoom   = 6 << 30
	memoryPrefix = "replicatord-data-"
)

// memoryDir is a directory in memory. Its owner holds a lock on it, by which others can tell one that is abandoned.
type memoryDir struct{ *os.File }

// newMemoryDir returns nil if the machine has no room for one.
func newMemoryDir() (*memoryDir, error) {
	removeAbandoned()
	var space syscall.Statfs_t
	if syscall.Statfs(memoryRoot, &space) != nil || space.Bavail < memoryRoom/uint64(space.Bsize) {
		return nil, nil
	}
	path, err := os.MkdirTemp(memoryRoot, memoryPrefix)
	if err != nil {
		return nil, err
	}
	return lockMemoryDir(path)
}

func lockMemoryDir(path string) (*memoryDir, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return &memoryDir{dir}, nil
}

func (d *memoryDir) remove() error { return errors.Join(os.RemoveAll(d.Name()), d.Close()) }

// removeAbandoned frees the memory that an interrupted run has left in use.
func removeAbandoned() {
	paths, _ := filepath.Glob(filepath.Join(memoryRoot, memoryPrefix+"*"))
	for _, path := range paths {
		if info, err := os.Lstat(path); err != nil || !info.IsDir() || time.Since(info.ModTime()) < time.Minute {
			continue // a new one may not be locked yet
		}
		if dir, err := lockMemoryDir(path); err == nil {
			_ = dir.remove() // another user's stays
		}
	}
}
