package pgsocket

import (
	"encoding/binary"
	"io"
	"iter"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// quickSocket reads and writes a TCP connection with less work than package net, which for a keyed
// request is a fifth of all there is. It differs in two ways:
//
//   - Its calls are raw. They never block, but a write runs the peer's side of a loopback connection
//     and so looks slow to the scheduler, which would hand the processor to another thread.
//   - It does not read when it knows that nothing is there. Package net forgets at each Read
//     whether data has come, so it must always try. Here one call of RawConn.Read lasts, as a coroutine.
type quickSocket struct {
	raw syscall.RawConn

	wait    func() (uintptr, bool) // Returns when there may be more to read. Nil until it is needed.
	stop    func()
	waitErr error
	fd      uintptr // Good while wait is set.
	drained bool

	message unix.Msghdr
	vector  unix.Iovec
	control [3]uint64 // A header, and how many bytes are left; at least 1 once the peer has closed its end.

	send     func(fd uintptr) bool // The method sendSome, bound once.
	unsent   []byte
	writeErr error
}

// Quicken returns the way to use a socket, and what must be called before it is closed or read otherwise.
func Quicken(socket net.Conn) (_ io.ReadWriter, release func()) {
	s := &quickSocket{}
	tcp, ok := socket.(*net.TCPConn)
	if !ok {
		return socket, s.release
	}
	var err error
	if s.raw, err = tcp.SyscallConn(); err != nil {
		return socket, s.release
	}
	// Without this option no read learns that it was the last, and the next one finds out.
	_ = s.raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_INQ, 1) })
	s.send = s.sendSome
	s.message.Iov, s.message.Iovlen, s.message.Control = &s.vector, 1, (*byte)(unsafe.Pointer(&s.control))
	return s, s.release
}

func (s *quickSocket) release() {
	if s.wait != nil {
		s.stop()
		s.wait = nil
	}
}

func (s *quickSocket) await() error {
	if s.wait == nil {
		s.wait, s.stop = iter.Pull(func(yield func(uintptr) bool) {
			s.waitErr = s.raw.Read(func(fd uintptr) bool { return !yield(fd) })
		})
	}
	var ready bool
	if s.fd, ready = s.wait(); !ready {
		s.release()
		return s.waitErr
	}
	return nil
}

func (s *quickSocket) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	for {
		if s.drained || s.wait == nil {
			if err := s.await(); err != nil {
				return 0, err
			}
		}
		s.vector.Base = &p[0]
		s.vector.SetLen(len(p))
		s.message.SetControllen(int(unsafe.Sizeof(s.control)))
		n, _, errno := unix.RawSyscall(unix.SYS_RECVMSG, s.fd, uintptr(unsafe.Pointer(&s.message)), 0)
		s.vector.Base = nil
		switch s.drained = errno == unix.EAGAIN; {
		case errno == unix.EAGAIN || errno == unix.EINTR:
		case errno != 0:
			return 0, &net.OpError{Op: "read", Net: "tcp", Err: os.NewSyscallError("recvmsg", errno)}
		case n == 0:
			return 0, io.EOF
		default:
			control := unsafe.Slice(s.message.Control, s.message.Controllen)
			s.drained = len(control) >= unix.CmsgLen(4) && binary.NativeEndian.Uint32(control[unix.CmsgLen(0):]) == 0
			return int(n), nil
		}
	}
}

func (s *quickSocket) Write(p []byte) (int, error) {
	s.unsent = p
	err := s.raw.Write(s.send)
	n := len(p) - len(s.unsent)
	if s.unsent = nil; err == nil {
		err = s.writeErr
	}
	return n, err
}

// sendSome reports false if it must wait for room.
func (s *quickSocket) sendSome(fd uintptr) bool {
	for len(s.unsent) > 0 && s.writeErr == nil {
		n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, fd, uintptr(unsafe.Pointer(&s.unsent[0])), uintptr(len(s.unsent)), unix.MSG_NOSIGNAL, 0, 0)
		switch errno {
		case 0:
			s.unsent = s.unsent[n:]
		case unix.EAGAIN:
			return false
		case unix.EINTR:
		default:
			s.writeErr = &net.OpError{Op: "write", Net: "tcp", Err: os.NewSyscallError("sendto", errno)}
		}
	}
	return true
}
