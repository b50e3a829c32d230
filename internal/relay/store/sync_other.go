//go:build !linux

package store

import "os"

type dataFile struct{ *os.File }
