//go:build !linux

package pgsocket

import (
	"io"
	"net"
)

// Quicken returns the way to use a socket, and what must be called before it is closed or read otherwise.
func Quicken(socket net.Conn) (_ io.ReadWriter, release func()) { return socket, func() {} }
