//go:build !linux

package provision

import (
	"errors"
	"os/exec"
)

func allowedCores() ([]int, error) {
	return nil, errors.New("nodes can be pinned to cores only on Linux")
}

func startOn(_ int, command *exec.Cmd) error { return command.Start() }
