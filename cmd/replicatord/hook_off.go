//go:build !hooks

package main

func testHook(*process) func(string) { return nil }

func testStart() {}

func testExit() {}
