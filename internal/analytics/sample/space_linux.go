package sample

import (
	"errors"
	"os"
	"syscall"
)

func preferLargePages(mapping []byte) {
	_ = syscall.Madvise(mapping, syscall.MADV_HUGEPAGE) // Only speed depends on it.
}

func claim(file *os.File, offset, size int64) error {
	err := syscall.Fallocate(int(file.Fd()), 0, offset, size)
	if errors.Is(err, syscall.EOPNOTSUPP) || errors.Is(err, syscall.EINTR) {
		return writeZeros(file, offset, size)
	}
	return err
}
