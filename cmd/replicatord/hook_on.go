//go:build hooks

package main

import (
	"os/signal"
	"runtime"
	"runtime/pprof"

	"go.uber.org/goleak"

	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
)

var testVariables = []string{"REPLICATORD_HOOK", "REPLICATORD_CPU_PROFILE"}

// testHook reads REPLICATORD_HOOK="point n action". The nth time that the point
// is passed, the process says so and then dies (kill), freezes (stop), or holds
// that goroutine until a line arrives on stdin (hold). Commas separate several
// hooks. Only tests build it in.
func testHook(p *process) func(string) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	go census(signals)
	text, _ := p.env("REPLICATORD_HOOK")
	var hooks []func(string)
	for one := range strings.SplitSeq(text, ",") {
		var point, action string
		var nth int64
		if _, err := fmt.Fscan(strings.NewReader(one), &point, &nth, &action); err != nil {
			return nil
		}
		hooks = append(hooks, hookAt(p, point, nth, action))
	}
	return func(at string) {
		for _, hook := range hooks {
			hook(at)
		}
	}
}

func hookAt(p *process, point string, nth int64, action string) func(string) {
	var passes atomic.Int64
	return func(at string) {
		if at != point || passes.Add(1) != nth {
			return
		}
		fmt.Fprintf(p.stderr, "hook %s\n", point)
		switch action {
		case "kill":
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		case "stop":
			woken := make(chan os.Signal, 1) // this goroutine must not run on while the signal is on its way
			signal.Notify(woken, syscall.SIGCONT)
			_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
			<-woken
		case "hold":
			_, _ = fmt.Scanln()
		}
	}
}

// testStart profiles the CPU into the file that REPLICATORD_CPU_PROFILE names.
func testStart() {
	if file, err := os.Create(os.Getenv("REPLICATORD_CPU_PROFILE")); err == nil { //nolint:gosec // the benchmark's own path
		_ = pprof.StartCPUProfile(file)
	}
}

// testExit reports the goroutines that have outlived the verb.
func testExit() {
	pprof.StopCPUProfile()
	if err := goleak.Find(goleak.IgnoreAnyFunction("main.census"), goleak.IgnoreAnyFunction("os/signal.NotifyContext.func1"), goleak.IgnoreAnyFunction("fmt.Scanln")); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
}

// census answers SIGUSR1 with the count of goroutines, and the bytes of heap and of resident memory.
func census(signals <-chan os.Signal) {
	for range signals {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		fmt.Fprintln(os.Stdout, "census", runtime.NumGoroutine(), m.HeapAlloc, m.Sys-m.HeapReleased)
	}
}
