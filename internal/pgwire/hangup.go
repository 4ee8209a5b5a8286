package pgwire

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// hasHungUp reports, without reading, whether the peer has closed its end.
func hasHungUp(socket net.Conn) bool {
	system, ok := socket.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := system.SyscallConn()
	if err != nil {
		return false
	}
	gone := false
	err = raw.Control(func(fd uintptr) {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: hangUpEvent}}, 0)
		gone = err == nil && ready > 0
	})
	return gone || err != nil
}
