package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/replicatord/replicatord/internal/fault"
)

// Disk is the directory. The tests have one that loses what is not synced.
type Disk interface {
	Open(name string, flag int) (DiskFile, error)
	MakeDirectory(name string) error
	Rename(from, to string) error
	Remove(name string) error
	// SyncDirectory makes the names in a directory last.
	SyncDirectory(name string) error
	Space() (Space, error)
}

// DiskFile is an open file.
type DiskFile interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
}

// Space is that of a file system, in bytes.
type Space struct{ Free, Total uint64 }

// Format is the version of the directory's layout.
const Format = 1

const (
	formatName, lockName = "format", "lock"
	formatText           = "replicatord relay directory, format %d\n"
	// temporarySuffix marks a file that is renamed once it is whole.
	temporarySuffix = ".new"
)

// Directory is a Disk that this process has locked.
type Directory struct {
	root *os.Root
	lock *os.File
}

// Lock makes the directory if it is missing, and makes it private. It fails if the directory is another relay's, of a newer
// format, or holds something else.
func Lock(path string) (_ *Directory, err error) {
	d := &Directory{}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, explain(err)
	}
	if d.root, err = os.OpenRoot(path); err != nil {
		return nil, explain(err)
	}
	if err = d.claim(); err != nil {
		d.Close()
		return nil, explain(err)
	}
	return d, nil
}

func (d *Directory) claim() (err error) {
	formatted, err := d.checkFormat()
	if err != nil {
		return err
	}
	if d.lock, err = d.root.OpenFile(lockName, os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return err
	}
	switch err := unix.Flock(int(d.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); {
	case errors.Is(err, unix.EWOULDBLOCK):
		return fault.New(fault.RelayDirectory, "another relay uses "+d.root.Name(), "give each relay a --dir of its own")
	case err != nil:
		return &fs.PathError{Op: "lock", Path: d.root.Name(), Err: err}
	}
	// The root of a volume may belong to another user. What we make in it is private all the same.
	if err := d.root.Chmod(".", 0o700); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if formatted {
		return d.checkHasIndex()
	}
	if err := saveRecord(d, indexName, &index{}); err != nil {
		return err
	}
	if err := replaceFile(d, formatName, fmt.Appendf(nil, formatText, Format)); err != nil {
		return err
	}
	parent, err := os.Open(filepath.Dir(filepath.Clean(d.root.Name())))
	if errors.Is(err, fs.ErrPermission) { // Then someone else has made the directory.
		return nil
	}
	return syncAndClose(parent, err)
}

// checkHasIndex keeps a directory that has lost its index from passing for an empty one, whose files would be overwritten.
func (d *Directory) checkHasIndex() error {
	_, err := d.root.Stat(indexName)
	if errors.Is(err, fs.ErrNotExist) {
		return errUnreadable(filepath.Join(d.root.Name(), indexName))
	}
	return err
}

// checkFormat reports whether the directory is a relay's already.
func (d *Directory) checkFormat() (bool, error) {
	text, err := d.root.ReadFile(formatName)
	if errors.Is(err, fs.ErrNotExist) {
		return false, d.checkEmpty()
	}
	if err != nil {
		return false, err
	}
	var format int
	if _, err := fmt.Sscanf(string(text), formatText, &format); err != nil {
		return false, errUnreadable(filepath.Join(d.root.Name(), formatName))
	}
	if format > Format {
		return false, fault.New(fault.RelayDirectory, fmt.Sprintf("%s has format %d, and this release knows only up to %d", d.root.Name(), format, Format),
			"run the newer release that wrote it, or give an empty --dir")
	}
	return true, nil
}

func (d *Directory) checkEmpty() error {
	entries, err := fs.ReadDir(d.root.FS(), ".")
	// All but the last are what a crash can leave of a first start.
	harmless := []string{lockName, indexName, indexName + temporarySuffix, formatName + temporarySuffix, "lost+found"}
	for _, entry := range entries {
		if name := entry.Name(); !slices.Contains(harmless, name) && !strings.HasPrefix(name, ".") {
			return fault.New(fault.RelayDirectory, fmt.Sprintf("%s holds %q, and is not a relay's directory", d.root.Name(), name), "give an empty --dir")
		}
	}
	return err
}

// Close gives up the lock.
func (d *Directory) Close() {
	if d.lock != nil {
		_ = d.lock.Close()
	}
	_ = d.root.Close()
}

// Open gives a new file to its owner alone.
func (d *Directory) Open(name string, flag int) (DiskFile, error) {
	f, err := d.root.OpenFile(name, flag, 0o600)
	if err != nil {
		return nil, err
	}
	return dataFile{f}, nil
}

// MakeDirectory accepts one that is there already.
func (d *Directory) MakeDirectory(name string) error { return d.root.MkdirAll(name, 0o700) }

// Rename replaces the file that has the new name.
func (d *Directory) Rename(from, to string) error { return d.root.Rename(from, to) }

// Remove takes a file, or an empty directory.
func (d *Directory) Remove(name string) error { return d.root.Remove(name) }

// SyncDirectory makes the names in a directory last.
func (d *Directory) SyncDirectory(name string) error { return syncAndClose(d.root.Open(name)) }

func syncAndClose(f *os.File, err error) error {
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// Space counts as free only what this user may take.
func (d *Directory) Space() (Space, error) {
	var s unix.Statfs_t
	if err := unix.Fstatfs(int(d.lock.Fd()), &s); err != nil {
		return Space{}, &fs.PathError{Op: "statfs", Path: d.root.Name(), Err: err}
	}
	return Space{Free: s.Bavail * uint64(s.Bsize), Total: s.Blocks * uint64(s.Bsize)}, nil
}

// replaceFile writes a small file so that a crash leaves the old one or the new one.
func replaceFile(disk Disk, name string, content []byte) error {
	f, err := disk.Open(name+temporarySuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	if _, err = f.WriteAt(content, 0); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	if err := disk.Rename(name+temporarySuffix, name); err != nil {
		return err
	}
	return disk.SyncDirectory(".")
}

// explain turns an error of the file system into a fault.
func explain(err error) error {
	if _, explained := errors.AsType[*fault.Error](err); explained || err == nil {
		return err
	}
	f := fault.New(fault.RelayDirectory, err.Error(), "check that --dir is a directory which the relay's user may write, on a sound disk")
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		f.Code, f.Remedy = fault.RelayFull, freeSpaceRemedy
	}
	f.Cause = err
	return f
}

const freeSpaceRemedy = "free some space or enlarge the disk, and the relay goes on by itself; --max-size keeps it smaller"

func errUnreadable(name string) error {
	return fault.New(fault.RelayDirectory, name+" is missing or damaged",
		"give an empty --dir, which the relay fills from the source; mysqlbinlog can still read the files of the old one")
}
