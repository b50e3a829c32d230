package servers

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// testTools are the programs besides the servers that `make test` runs, each with its Debian package.
var testTools = [][2]string{
	{"prometheus", "prometheus"}, {"chromium", "chromium"}, {"pt-online-schema-change", "percona-toolkit"},
	{"haproxy", "haproxy"}, {"socat", "socat"}, {"openssl", "openssl"},
}

// canStartMySQL reports whether these versions are installed, or can be.
func canStartMySQL(versions ...Version) bool {
	cache, _ := cacheDir() // Without one, nothing is installed.
	return useContainers() || condaManager() != "" || !slices.ContainsFunc(versions, func(v Version) bool { return !isComplete(filepath.Join(cache, string(v))) })
}

// AtHand returns MySQL 8.4 if this machine can start it, and otherwise the MariaDB of its distribution.
func AtHand() Version {
	if canStartMySQL(MySQL84) {
		return MySQL84
	}
	return DistributionMariaDB
}

// CheckPrerequisites fails if the tests need something that they cannot install themselves. Its error names the one command that does.
func CheckPrerequisites(ctx context.Context) error {
	programs := testTools
	if !useContainers() {
		if !hasProgram("apt-get") {
			return errors.New("without apt-get, the tests get their servers only as containers; start Docker or Podman")
		}
		programs = append([][2]string{mariaDBServer, mariaDBClient}, programs...)
	}
	var reasons, commands []string
	if missing := missingPackages(programs...); missing != nil && !mayInstall(ctx) {
		if !hasProgram("apt-get") {
			return fmt.Errorf("some programs are missing; %s", howToInstall(missing...))
		}
		reasons, commands = append(reasons, "packages that only root can install"), append(commands, aptCommand(missing...))
	}
	if !canStartMySQL(MySQL57, MySQL80, MySQL84, MySQL96) {
		reasons, commands = append(reasons, "micromamba, to install MySQL from conda-forge"), append(commands, installMicromamba)
	}
	if commands == nil {
		return nil
	}
	return fmt.Errorf("the tests need %s. Run this, and try again:\n\n    %s", strings.Join(reasons, ", and "), strings.Join(commands, " && "))
}
