//go:build !linux

package sample

import "os"

func preferLargePages([]byte) {}

func claim(file *os.File, offset, size int64) error { return writeZeros(file, offset, size) }
