package storetest

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"sync"
	"syscall"

	"github.com/replicatord/replicatord/internal/relay/store"
)

// Disk is a store.Disk in memory. A power cut keeps what was synced, and any part of the rest.
type Disk struct {
	mu sync.Mutex
	// names is what the directories show, and synced what they are sure to show after a cut.
	names, synced map[string]*content
	// Size is the disk's. Others is how much of it other programs take.
	Size, Others uint64
	// StepsLeft counts down with each change. At 0 the power is off, and while it is negative it stays on.
	StepsLeft int
}

type content struct{ now, synced []byte }

// ErrPowerOff is the error of each change after StepsLeft has run out.
var ErrPowerOff = errors.New("the power is off")

// NewDisk returns an empty one of a terabyte.
func NewDisk() *Disk {
	return &Disk{names: map[string]*content{}, synced: map[string]*content{}, Size: 1 << 40, StepsLeft: -1}
}

// change does one step, unless the power is off.
func (d *Disk) change(step func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.StepsLeft == 0 {
		return ErrPowerOff
	}
	d.StepsLeft--
	return step()
}

// Cut loses a random part of what is not synced: names, lengths and single sectors. The power is on again afterwards.
func (d *Disk) Cut(r *rand.Rand) {
	const sector = 512
	for _, name := range slices.Sorted(maps.Keys(d.names)) {
		if r.IntN(2) == 0 {
			d.synced[name] = d.names[name]
		}
	}
	d.names, d.StepsLeft = map[string]*content{}, -1
	for _, name := range slices.Sorted(maps.Keys(d.synced)) {
		c := d.synced[name]
		kept := resized(slices.Clone(c.synced), []int{len(c.synced), len(c.now)}[r.IntN(2)])
		for at := 0; at < min(len(kept), len(c.now)); at += sector {
			if r.IntN(4) > 0 {
				copy(kept[at:], c.now[at:min(at+sector, len(c.now))])
			}
		}
		d.names[name] = &content{now: kept, synced: slices.Clone(kept)}
	}
	d.synced = maps.Clone(d.names)
}

func resized(b []byte, size int) []byte {
	return append(b[:min(size, len(b))], make([]byte, max(0, size-len(b)))...)
}

// Content returns a file's bytes, which a test may change in place. It is nil if there is no such file.
func (d *Disk) Content(name string) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	if c := d.names[name]; c != nil {
		return c.now
	}
	return nil
}

// Used adds up the files.
func (d *Disk) Used() uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.used()
}

func (d *Disk) used() (bytes uint64) {
	for _, c := range d.names {
		bytes += uint64(len(c.now))
	}
	return bytes
}

// Open knows the flags O_CREATE and O_TRUNC.
func (d *Disk) Open(name string, flag int) (store.DiskFile, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case flag&os.O_CREATE != 0 && d.StepsLeft == 0:
		return nil, ErrPowerOff
	case d.names[name] == nil && flag&os.O_CREATE == 0:
		return nil, fs.ErrNotExist
	case d.names[name] == nil:
		d.names[name] = &content{}
	case flag&os.O_TRUNC != 0:
		d.names[name].now = nil
	}
	return diskFile{d, d.names[name]}, nil
}

// MakeDirectory has nothing to do, since a directory is only a part of a name.
func (*Disk) MakeDirectory(string) error { return nil }

// Rename is as os.Rename.
func (d *Disk) Rename(from, to string) error {
	return d.change(func() error {
		d.names[to] = d.names[from]
		delete(d.names, from)
		return nil
	})
}

// Remove accepts a name that is not there.
func (d *Disk) Remove(name string) error {
	return d.change(func() error {
		delete(d.names, name)
		return nil
	})
}

// SyncDirectory makes the names in one directory last.
func (d *Disk) SyncDirectory(directory string) error {
	return d.change(func() error {
		maps.DeleteFunc(d.synced, func(name string, _ *content) bool { return path.Dir(name) == directory })
		for name, c := range d.names {
			if path.Dir(name) == directory {
				d.synced[name] = c
			}
		}
		return nil
	})
}

// Space is as for a store.Directory.
func (d *Disk) Space() (store.Space, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return store.Space{Free: d.Size - min(d.Size, d.Others+d.used()), Total: d.Size}, nil
}

type diskFile struct {
	disk *Disk
	*content
}

func (f diskFile) ReadAt(p []byte, offset int64) (int, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	n := copy(p, f.now[min(int(offset), len(f.now)):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f diskFile) WriteAt(p []byte, offset int64) (int, error) {
	return len(p), f.disk.change(func() error {
		size := max(len(f.now), int(offset)+len(p))
		if f.disk.used()+f.disk.Others+uint64(size-len(f.now)) > f.disk.Size {
			return syscall.ENOSPC
		}
		f.now = resized(f.now, size)
		copy(f.now[offset:], p)
		return nil
	})
}

func (f diskFile) Truncate(size int64) error {
	return f.disk.change(func() error {
		f.now = resized(f.now, int(size))
		return nil
	})
}

func (f diskFile) Sync() error {
	return f.disk.change(func() error {
		f.synced = append(f.synced[:0], f.now...)
		return nil
	})
}

func (diskFile) Close() error { return nil }
