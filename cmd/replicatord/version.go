package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

type versionVerb struct{}

func (versionVerb) Run(p *process) error {
	version := "(unknown)"
	if build, ok := debug.ReadBuildInfo(); ok {
		version = build.Main.Version // holds the commit when built in a checkout
	}
	_, err := fmt.Fprintf(p.stdout, "replicatord %s %s %s/%s\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
