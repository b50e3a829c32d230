package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

func (v Version) condaPackages() []string {
	return map[Version][]string{
		MySQL57: {"mysql=5.7.20"},
		MySQL80: {"mysql-server=8.0.33"},
		MySQL84: {"mysql-server=8.4.2", "mysql-client=8.4.2"},
		MySQL96: {"mysql-server=9.6.0"},
	}[v]
}

func (v Version) client() string {
	if v.IsMariaDB() {
		return "mariadb"
	}
	return "mysql"
}

// installation is where a version's programs and its pristine data lie.
type installation struct {
	// server is the program, after its loader if it needs one of its own.
	server []string
	// share holds the server's messages and scripts, and flags tell it where its other files are.
	share string
	flags []string

	client string
	data   string
}

// commandLine starts the server on a data directory.
func (in installation) commandLine(data string, flags ...string) []string {
	// With --no-defaults, MySQL would also forget what SET PERSIST has stored.
	base := []string{"--defaults-file=" + os.DevNull, "--datadir=" + data, "--lc-messages-dir=" + in.share}
	if os.Geteuid() == 0 {
		base = append(base, "--user=root")
	}
	return slices.Concat(in.server, base, in.flags, flags)
}

// cacheDir is the directory for what is installed.
func cacheDir() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "replicatord", "servers"), err
}

// lockCache returns cacheDir, and holds a lock in it against other callers and processes.
func lockCache(name string) (cache string, unlock func(), err error) {
	if cache, err = cacheDir(); err != nil {
		return "", nil, err
	}
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", nil, err
	}
	lock, err := os.Create(filepath.Join(cache, name+".lock"))
	if err != nil {
		return "", nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", nil, errors.Join(err, lock.Close())
	}
	return cache, func() { _ = lock.Close() }, nil
}

// install does once, for all processes, what a version needs.
func install(ctx context.Context, v Version) (in installation, err error) {
	cache, unlock, err := lockCache("install")
	if err != nil {
		return in, err
	}
	defer unlock()
	mysql := func(v Version, program string) (string, error) {
		bin, err := conda(ctx, filepath.Join(cache, string(v)), v.condaPackages())
		return filepath.Join(bin, program), err
	}
	var program, version string
	name := string(v)
	switch v {
	case MariaDB118:
		in, err = unpackedMariaDB(ctx, "trixie", filepath.Join(cache, name))
	case MariaDB:
		if in, version, err = distributionMariaDB(ctx); err == nil && !strings.HasPrefix(version, "10.11.") {
			in, err = unpackedMariaDB(ctx, "bookworm", filepath.Join(cache, name))
		}
	case DistributionMariaDB:
		in, version, err = distributionMariaDB(ctx)
		name += "-" + version // The data of one version may not suit the next.
	default:
		program, err = mysql(v, "mysqld")
		in = installation{server: []string{program}, share: filepath.Join(program, "..", "..", "share", "mysql")}
	}
	if err != nil {
		return in, err
	}
	if v.IsMariaDB() {
		in.client, err = Debian(ctx, mariaDBClient[0], mariaDBClient[1])
	} else {
		in.client, err = mysql(MySQL84, "mysql")
	}
	if err != nil {
		return in, err
	}
	in.data = filepath.Join(cache, name+"-data")
	return in, initialise(ctx, v, in)
}

// Tool is a client program, by its names for MySQL and for MariaDB.
type Tool [2]string

// The tools that tests run themselves.
var (
	Client      = Tool{"mysql", "mariadb"}
	MySQLBinlog = Tool{"mysqlbinlog", "mariadb-binlog"}
)

// Path returns that of the program which suits a version, and installs it if need be.
func (t Tool) Path(ctx context.Context, v Version) (string, error) {
	if v.IsMariaDB() {
		return Debian(ctx, t[1], mariaDBClient[1])
	}
	if v != MySQL57 {
		v = MySQL84
	}
	bin, err := Conda(ctx, string(v), v.condaPackages()...)
	return filepath.Join(bin, t[0]), err
}

// initialise makes the data directory that each server starts from a copy of.
func initialise(ctx context.Context, v Version, in installation) error {
	if _, err := os.Stat(in.data); err == nil {
		return nil
	}
	partial := in.data + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	var err error
	switch {
	case len(in.server) > 1:
		err = bootstrap(ctx, in, partial)
	case v.IsMariaDB():
		err = run(exec.CommandContext(ctx, "mariadb-install-db", "--no-defaults", "--datadir="+partial,
			"--auth-root-authentication-method=normal", "--skip-test-db", "--innodb-log-file-size=16M"))
	default:
		line := in.commandLine(partial, "--initialize-insecure", "--loose-innodb-redo-log-capacity=8M")
		err = run(exec.CommandContext(ctx, line[0], line[1:]...))
	}
	if err != nil {
		return err
	}
	// Without this file, each copy makes a server_uuid of its own.
	if err := os.RemoveAll(filepath.Join(partial, "auto.cnf")); err != nil {
		return err
	}
	return os.Rename(partial, in.data)
}

func run(command *exec.Cmd) error {
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(command.Path), err, output)
	}
	return nil
}
