package pgwire

import "golang.org/x/sys/unix"

const hangUpEvent = unix.POLLRDHUP
