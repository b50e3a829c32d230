package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

type versionVerb struct{}

func (versionVerb) Run(p *process) error {
	_, err := fmt.Fprintf(p.stdout, "replicatord %s %s %s/%s\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}

// version holds the commit when built in a checkout.
func version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return build.Main.Version
	}
	return "(unknown)"
}
