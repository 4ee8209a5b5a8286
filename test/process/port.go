package process

import (
	"errors"
	"fmt"
	"net/netip"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// ReservePort picks a free loopback port for a server that will listen on it later, perhaps many times.
//
// Until release, a socket stays bound there without listening. Linux then gives the port to no other
// listener or connection that asks for any port, yet lets a server have it by number. Other
// systems would refuse the server too, so there the port is merely one that was free.
func ReservePort() (address string, release func(), err error) {
	syscall.ForkLock.RLock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(socket)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return "", nil, err
	}
	release = func() { _ = syscall.Close(socket) } // Nothing was written.
	bindErr := syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}})
	bound, nameErr := syscall.Getsockname(socket)
	if err := errors.Join(bindErr, nameErr, syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)); err != nil {
		release()
		return "", nil, fmt.Errorf("reserving a port: %w", err)
	}
	if runtime.GOOS != "linux" {
		release()
		release = func() {}
	}
	return fmt.Sprintf("127.0.0.1:%d", bound.(*syscall.SockaddrInet4).Port), release, nil
}

// FreePort is [ReservePort] until the test ends.
func FreePort(t testing.TB) netip.AddrPort {
	t.Helper()
	address, release, err := ReservePort()
	require.NoError(t, err)
	t.Cleanup(release)
	return netip.MustParseAddrPort(address)
}
