//go:build !linux

package pgwire

import (
	"io"
	"net"
)

func quicken(socket net.Conn) (_ io.ReadWriter, release func()) { return socket, func() {} }
