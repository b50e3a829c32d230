package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/relay/store"
	"github.com/replicatord/replicatord/internal/relay/storetest"
	"github.com/replicatord/replicatord/internal/support/fuzzing"
)

var must = storetest.Must

func open(t testing.TB, disk store.Disk, maxSize uint64) *store.Store {
	t.Helper()
	s, err := store.Open(disk, store.Limits{Retention: time.Hour, MaxSize: maxSize}, zap.NewNop())
	must(t, err)
	return s
}

// evenFiles returns so many files with three transactions of 50,000 bytes each.
func evenFiles(count int) *storetest.Binlog {
	b := storetest.NewBinlog(false, 1, "")
	for n := 1; n <= 3*count; n++ {
		if b.Commit(fmt.Sprintf("0-1-%d", n), 50_000); n%3 == 0 && n < 3*count {
			b.Rotate()
		}
	}
	return b
}

// read returns a file as far as it can be read, and the error that ends it early.
func read(s *store.Store, g *store.Generation, f store.File) ([]byte, error) {
	r := s.Read(g, f)
	defer r.Close()
	content := bytes.NewBufferString(logevent.Magic)
	for {
		_, err := r.Next()
		if err == nil {
			err = r.CopyTo(content)
		}
		if errors.Is(err, io.EOF) {
			return content.Bytes(), nil
		}
		if err != nil {
			return content.Bytes(), err
		}
	}
}

// holdsPrefix demands that a store has some of a binlog's files whole, and the last of those up to the end of a transaction.
func holdsPrefix(t *testing.T, s *store.Store, b *storetest.Binlog) {
	t.Helper()
	g := s.View().Current()
	for i := 0; g != nil && i < g.Len(); i++ {
		f := g.At(i)
		written := b.Files[f.Serial-1]
		got, err := read(s, g, f)
		must(t, err)
		whole, atBoundary := bytes.Equal(got, written.Bytes()), bytes.HasPrefix(written.Bytes(), got) && slices.Contains(written.Boundaries, f.Size)
		if f.Name != written.Name || i < len(g.Closed) && !whole || i == len(g.Closed) && !atBoundary {
			t.Fatalf("%s has %d bytes, which are not %s up to one of %v", f.Name, len(got), written.Name, written.Boundaries)
		}
	}
}

func holdsAll(t *testing.T, s *store.Store, b *storetest.Binlog) {
	t.Helper()
	holdsPrefix(t, s, b)
	if last, head := b.Files[len(b.Files)-1], s.View().Current().End(); head.File != last.Name || head.Offset != uint64(len(last.Bytes())) {
		t.Fatalf("the store ends at %s:%d", head.File, head.Offset)
	}
}

func TestAPowerCutLosesNothingThatWasShown(t *testing.T) {
	for seed := range uint64(150) {
		r := rand.New(rand.NewPCG(seed, 0))
		b, count := storetest.NewBinlog(seed%2 == 0, 1, ""), 25
		for n := 1; n <= count; n++ {
			if b.Commit(fmt.Sprintf("0-1-%d", n), 1<<r.IntN(19)); r.IntN(6) == 0 {
				b.Rotate()
			}
		}
		disk, maxSize := storetest.NewDisk(), []uint64{0, 0, 2 << 20}[seed%3]
		s := open(t, disk, maxSize)
		for done := false; !done; {
			disk.StepsLeft = r.IntN(60)
			done = b.Feed(s, func(a *store.Appender) error {
				if r.IntN(3) > 0 {
					return nil
				}
				return a.Commit()
			}) == nil
			if r.IntN(3) == 0 { // A kill, and a start that shows what the page cache holds, come before the cut.
				disk.StepsLeft = -1
				s = open(t, disk, maxSize)
			}
			shown := s.View().Current()
			disk.Cut(r)
			s = open(t, disk, maxSize)
			if shown != nil && (s.View().Current() == nil || !s.View().Current().End().Passed(shown.End())) {
				t.Fatalf("seed %d: %s:%d was shown, and is gone", seed, shown.Open.Name, shown.Open.Size)
			}
			if holdsPrefix(t, s, b); s.Counters.DamagedFiles.Load() > 0 {
				t.Fatalf("seed %d: a cut passes for damage", seed)
			}
		}
		holdsAll(t, s, b)
		if got := s.View().Current().GTIDs; got != fmt.Sprint("0-1-", count) && got != fmt.Sprint(storetest.UUID(1), ":1-", count) {
			t.Fatalf("seed %d: the GTIDs are %s", seed, got)
		}
	}
}

func TestAnUnfinishedTransactionIsNeverShown(t *testing.T) {
	b, s := evenFiles(2), open(t, storetest.NewDisk(), 0)
	must(t, b.Feed(s, func(a *store.Appender) error {
		err := a.Commit()
		holdsPrefix(t, s, b)
		return err
	}))
	holdsAll(t, s, b)
}

func TestATransactionThatACrashOfTheSourceCutIsDropped(t *testing.T) {
	b, s := storetest.NewBinlog(true, 1, "").Commit("0-1-1,0-1-2", 100_000), open(t, storetest.NewDisk(), 0)
	first := b.Files[0]
	events := first.Events[:len(first.Events)-1]
	b.Rotate().Commit("0-1-3", 10)
	first.Events = events
	must(t, b.Feed(s, nil))
	g := s.View().Current()
	if got, err := read(s, g, g.At(0)); err != nil || !bytes.Equal(got, first.Bytes()[:first.Boundaries[1]]) {
		t.Fatalf("the first file has %d bytes: %v", len(got), err)
	}
}

func fetching(f *storetest.File) func() ([]byte, error) {
	pieces := append([][]byte{[]byte(logevent.Magic)}, f.Events...)
	return func() (piece []byte, _ error) {
		piece, pieces = pieces[0], pieces[1:]
		return piece, nil
	}
}

func TestDamageIsNeverReadAndIsFetchedAgain(t *testing.T) {
	const closed, last = "0001/binlog.000002", "0001/binlog.000003"
	for name, harm := range map[string]func(*storetest.Disk){
		"a bit of a closed file":   func(d *storetest.Disk) { d.Content(closed)[70_000] ^= 1 },
		"a bit of its last block":  func(d *storetest.Disk) { d.Content(closed)[150_000] ^= 1 },
		"a bit of its sums":        func(d *storetest.Disk) { d.Content(closed + ".sums")[8192] ^= 1 },
		"two blocks swapped":       func(d *storetest.Disk) { copy(d.Content(closed)[1<<16:], d.Content(closed)[:1<<16]) },
		"another file's content":   func(d *storetest.Disk) { copy(d.Content(closed), d.Content(last)) },
		"the file removed":         func(d *storetest.Disk) { must(t, d.Remove(closed)) },
		"its sums removed":         func(d *storetest.Disk) { must(t, d.Remove(closed+".sums")) },
		"a bit of the open file":   func(d *storetest.Disk) { d.Content(last)[70_000] ^= 1 },
		"the open file's last bit": func(d *storetest.Disk) { d.Content(last)[len(d.Content(last))-1] ^= 1 },
	} {
		t.Run(name, func(t *testing.T) {
			b, disk := evenFiles(3), storetest.NewDisk()
			s := open(t, disk, 0)
			must(t, b.Feed(s, nil))
			harm(disk)
			must(t, s.Scrub(t.Context(), 1<<40))
			if len(s.Damage()) != 1 {
				t.Fatalf("the scrub has found %v", s.Damage())
			}
			for serial := range s.Damage() {
				g, f := s.View().Find(serial)
				got, err := read(s, g, f)
				if _, damaged := errors.AsType[*store.DamageError](err); !damaged || !bytes.HasPrefix(b.Files[serial-1].Bytes(), got) {
					t.Fatalf("a reader has got other bytes, or the error %v", err)
				}
				other := evenFiles(3).Files[serial-1]
				other.Events[4][30] ^= 1
				if err := s.Refetch(serial, fetching(other)); !errors.Is(err, store.ErrOtherFile) {
					t.Fatalf("another file of that name gives %v", err)
				}
				must(t, s.Refetch(serial, fetching(b.Files[serial-1])))
			}
			holdsAll(t, s, b)
			must(t, b.Commit("0-1-10", 10).Feed(s, nil))
			holdsAll(t, open(t, disk, 0), b)
		})
	}
}

func TestDamageOfTheOpenFileAtTheStart(t *testing.T) {
	const last = "0001/binlog.000002"
	for _, offset := range []int{10, 70_000} {
		b, disk := evenFiles(2), storetest.NewDisk()
		first := open(t, disk, 0)
		must(t, b.Feed(first, (*store.Appender).Commit))
		must(t, first.Describe(b.Origin))
		disk.Content(last)[offset] ^= 1
		before := slices.Clone(disk.Content(last))
		s := open(t, disk, 0)
		if size := s.View().Current().Open.Size; size > uint64(offset) || s.Counters.DamagedFiles.Load() != 1 || !bytes.Equal(before, disk.Content(last)) {
			t.Fatalf("with damage at %d the store shows %d bytes, has not counted it, or has changed the file", offset, size)
		}
		if got := s.View().Current().GTIDs; offset == 10 && got != storetest.UUID(1)+":1-3" {
			t.Fatalf("without the open file the store claims %s", got)
		}
		must(t, b.Feed(s, nil))
		holdsAll(t, open(t, disk, 0), b)
	}
}

func TestADamagedLastFileThatCannotBeFetchedIsLeftAsItIs(t *testing.T) {
	const last = "0001/binlog.000002"
	for _, harm := range []func(*storetest.Disk){
		func(d *storetest.Disk) { d.Content(last)[70_000] ^= 1 },
		func(d *storetest.Disk) { must(t, d.Remove(last+".sums")) },
	} {
		disk := storetest.NewDisk()
		must(t, evenFiles(2).Feed(open(t, disk, 0), (*store.Appender).Commit))
		harm(disk)
		before := slices.Clone(disk.Content(last))
		must(t, storetest.NewBinlog(false, 2, "0-1-6").Feed(open(t, disk, 0), nil))
		if !bytes.Equal(before, disk.Content(last)) {
			t.Fatalf("%d of its %d bytes are left", len(disk.Content(last)), len(before))
		}
	}
}

func TestFetchingAgainMakesRoomOnAFullDisk(t *testing.T) {
	b, disk := evenFiles(12), storetest.NewDisk()
	disk.Size = 1 << 20
	s := open(t, disk, 0)
	must(t, b.Feed(s, nil))
	disk.Others = disk.Size*9/10 - disk.Used()
	must(t, s.Refetch(12, fetching(b.Files[11])))
	holdsAll(t, s, b)
}

func TestAGenerationOvertakesOnceAndForAll(t *testing.T) {
	s, promoted := open(t, storetest.NewDisk(), 0), storetest.NewBinlog(true, 2, "")
	must(t, storetest.NewBinlog(true, 1, "").Commit("5-1-1,0-1-2", 9).Feed(s, nil))
	for _, step := range []struct{ commits, server string }{{"5-1-1", "server_id 1"}, {"0-1-2", "server_id 2"}, {"0-2-1", "server_id 2"}} {
		must(t, promoted.Commit(step.commits, 9).Feed(s, nil))
		if got := s.View().Current().Furthest(); got.Server != step.server {
			t.Fatalf("after %s the furthest position is %+v", step.commits, got)
		}
	}
}

func TestADamagedIndexIsRefused(t *testing.T) {
	disk := storetest.NewDisk()
	must(t, evenFiles(1).Feed(open(t, disk, 0), nil))
	index := disk.Content("index")
	index[bytes.Index(index, []byte("000001"))] = '1'
	if _, err := store.Open(disk, store.Limits{}, zap.NewNop()); !fault.Is(err, fault.RelayDirectory) {
		t.Fatal(err)
	}
}

func oldest(s *store.Store) string { return s.View().Held()[0].At(0).Name }

func TestMaxSizeHoldsAtEveryMoment(t *testing.T) {
	const limit = 600_000
	b, disk := evenFiles(8), storetest.NewDisk()
	s := open(t, disk, limit)
	s.NoteReader("slow", b.Origin.Server, "binlog.000001", 4)
	must(t, b.Feed(s, func(a *store.Appender) error {
		if err := a.Commit(); err != nil || disk.Used() <= limit {
			return err
		}
		return fmt.Errorf("the store takes %d bytes", disk.Used())
	}))
	if holdsAll(t, s, b); oldest(s) != "binlog.000006" || !s.Readers(time.Now())[0].Purged {
		t.Fatalf("the oldest file is %s, and the readers are %+v", oldest(s), s.Readers(time.Now()))
	}
	if err := b.Commit("0-1-25", limit).Feed(s, nil); !fault.Is(err, fault.RelayFull) || disk.Used() > limit {
		t.Fatalf("a file above the limit gives %v, and %d bytes", err, disk.Used())
	}
	s = open(t, disk, 0)
	must(t, b.Feed(s, nil))
	holdsAll(t, s, b)
}

func TestAFullDiskCostsNoFileThatAReaderNeeds(t *testing.T) {
	b, disk := evenFiles(12), storetest.NewDisk()
	disk.Size = 1 << 20
	s := open(t, disk, 0)
	s.NoteReader("slow", b.Origin.Server, "binlog.000003", 4)
	if err := b.Feed(s, nil); !fault.Is(err, fault.RelayFull) || oldest(s) != "binlog.000003" || disk.Used() > disk.Size*91/100 {
		t.Fatalf("it ends with %v, from %s on, and takes %d bytes", err, oldest(s), disk.Used())
	}
	holdsPrefix(t, s, b)
	s.ForgetReader("slow")
	disk.Others = disk.Size - disk.Used()
	must(t, b.Feed(s, nil))
	holdsAll(t, open(t, disk, 0), b)
}

func TestRetentionAndReaders(t *testing.T) {
	b, disk := evenFiles(3), storetest.NewDisk()
	s := open(t, disk, 0)
	must(t, b.Feed(s, nil))
	for name, file := range map[string]string{"ahead": "binlog.000009", "behind": "binlog.000002", "too old": "binlog.000000"} {
		s.NoteReader(name, b.Origin.Server, file, 4)
	}
	now := time.Now()
	must(t, s.SaveReaders(now))
	s = open(t, disk, 0)
	readers := s.Readers(now.Add(50 * time.Minute))
	ahead, behind := readers[0], readers[1]
	wantBehind := uint64(len(b.Files[1].Bytes()) + len(b.Files[2].Bytes()) - 4)
	if ahead.Purged || ahead.Behind != 0 || ahead.TimeLeft != time.Hour || behind.Behind != wantBehind || behind.TimeLeft.Round(time.Minute) != 10*time.Minute || !readers[2].Purged {
		t.Fatalf("%+v", readers)
	}
	if must(t, s.Expire(now.Add(59*time.Minute))); oldest(s) != "binlog.000001" {
		t.Fatal("a file was purged early")
	}
	must(t, s.Expire(now.Add(61*time.Minute)))
	if s = open(t, disk, 0); oldest(s) != "binlog.000003" || disk.Content("0001/binlog.000002") != nil || !s.Readers(now)[1].Purged {
		t.Fatalf("the oldest file is %s", oldest(s))
	}
	if must(t, s.SaveReaders(now.Add(26*time.Hour))); len(s.Readers(now)) != 1 {
		t.Fatalf("these are still remembered: %+v", s.Readers(now))
	}
}

func TestLock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a", "relay")
	refused := func(path, text string) {
		t.Helper()
		if _, err := store.Lock(path); !fault.Is(err, fault.RelayDirectory) || !strings.Contains(err.Error(), text) {
			t.Fatalf("got %v, want %s", err, text)
		}
	}
	first, err := store.Lock(path)
	must(t, err)
	refused(path, "another relay uses")
	first.Close()
	refused(filepath.Dir(path), "is not a relay's directory")
	refused(filepath.Join(path, "format"), "not a directory")
	must(t, os.Remove(filepath.Join(path, "index")))
	refused(path, "index is missing or damaged")
	must(t, os.WriteFile(filepath.Join(path, "format"), []byte("replicatord relay directory, format 2\n"), 0o600))
	refused(path, "has format 2")
}

// FuzzAppend gives the store events of any kind and content, in frames that are sound.
func FuzzAppend(f *testing.F) {
	f.Add(true, []byte("\xa2\x13aaaaaaaabbbb\x01cccccc\x02\x0e\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"))
	f.Add(false, []byte("\x2a\x06\x02\x04\x06\x02\x04\x06\x10\x00\x04\x09aaaaaaaab"))
	f.Fuzz(func(t *testing.T, mariaDB bool, input []byte) {
		defer fuzzing.Bounded(t, len(input))()
		b, disk := storetest.NewBinlog(mariaDB, 1, "0-1-7"), storetest.NewDisk()
		file := b.Files[0]
		for in := (logevent.Fields{Rest: input}); len(in.Rest) > 0; {
			file.Events = append(file.Events, logevent.Checksumming(true).Build(logevent.Header{Kind: logevent.Kind(in.Uint(1))}, in.Counted()))
		}
		s := open(t, disk, 0)
		if err := b.Feed(s, nil); err != nil && !fault.Is(err, fault.BinlogUnreadable) {
			t.Fatal(err)
		}
		shown, reopened := s.View().Current(), open(t, disk, 0)
		g := reopened.View().Current()
		if got, err := read(reopened, g, *g.Open); err != nil || !bytes.HasPrefix(file.Bytes(), got) || g.End() != shown.End() {
			t.Fatalf("the store showed %v, and opens at %v: %v", shown.End(), g.End(), err)
		}
	})
}
