package script

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// A worker starts its own program as the launcher, since Go can run nothing between fork and exec. Packages
// initialise on the main thread, which is the one that is confined and that then becomes the script.
func init() {
	if len(os.Args) != 4 || os.Args[0] != launcherName {
		return
	}
	err := confine(os.Args[1], os.Args[2])
	if err == nil {
		err = syscall.Exec("/bin/sh", []string{"sh", "-c", os.Args[3]}, os.Environ())
	}
	fmt.Fprintln(os.Stderr, "the script could not be confined:", err)
	os.Exit(126)
}

var auditArch = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]

// landlockVersion is negative if the kernel has none.
func landlockVersion() int {
	version, _, _ := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return int(version)
}

func checkConfinement() error {
	if landlockVersion() < 1 || auditArch == 0 {
		return sqlerr.Unsupported("a script on a node without Landlock").WithHint("Scripts are confined by it. It needs Linux 5.13 or later, on amd64 or arm64.")
	}
	return nil
}

func confine(files, temporary string) error {
	const nice = 10
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0) // It only makes the script the first to go.
	_ = unix.Setpriority(unix.PRIO_PROCESS, 0, nice)                // It fails if the priority is already lower.
	var noCapabilities [2]unix.CapUserData
	return errors.Join(
		unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}),
		unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: maxFileBytes, Max: maxFileBytes}),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &noCapabilities[0]),
		confineFiles(files, temporary),
		confineCalls(),
	)
}

// readable is what interpreters need. The rest of /etc is left out, since keys and settings are kept there.
var readable = strings.Fields(`/usr /opt /bin /sbin /lib /lib32 /lib64 /proc /sys/devices/system /dev/zero /dev/random /dev/urandom
	/etc/ld.so.* /etc/alternatives /etc/localtime /etc/timezone /etc/passwd /etc/group /etc/nsswitch.conf /etc/mime.types /etc/fonts /etc/python3* /etc/R`)

// confineFiles also bars the script from the memory and the environment of every process that it did not start.
func confineFiles(files, temporary string) error {
	const (
		read    = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
		ofFiles = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	)
	version, ruleset := landlockVersion(), unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER - 1}
	if version >= 2 {
		ruleset.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_REFER
	}
	if version >= 3 {
		ruleset.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if version >= 6 {
		ruleset.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	rules, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&ruleset)), unsafe.Sizeof(ruleset), 0)
	if errno != 0 {
		return errno
	}
	allowed := map[string]uint64{files: read, temporary: ruleset.Handled_access_fs, os.DevNull: ruleset.Handled_access_fs}
	for _, pattern := range readable {
		paths, _ := filepath.Glob(pattern) // The patterns are valid.
		for _, path := range paths {
			allowed[path] = read
		}
	}
	for path, access := range allowed {
		var state unix.Stat_t
		file, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil || unix.Fstat(file, &state) != nil {
			continue // It stays closed to the script.
		}
		if state.Mode&unix.S_IFMT != unix.S_IFDIR {
			access &= ofFiles
		}
		rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(file)}
		if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, rules, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
			return fmt.Errorf("%s: %w", path, errno)
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, rules, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// confineCalls denies the system calls that make a socket or leave the process group, and all calls of another architecture.
func confineCalls() error {
	const (
		load, equal, atLeast, give = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JGE, unix.BPF_RET
		numberAt, archAt, firstX32 = 0, 4, 0x40000000
	)
	deny := unix.SockFilter{Code: give, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}
	filter := []unix.SockFilter{
		{Code: load, K: archAt}, {Code: equal, K: auditArch, Jt: 1}, deny,
		{Code: load, K: numberAt}, {Code: atLeast, K: firstX32, Jf: 1}, deny,
	}
	for _, call := range []uint32{unix.SYS_SOCKET, unix.SYS_IO_URING_SETUP, unix.SYS_SETSID, unix.SYS_SETPGID} {
		filter = append(filter, unix.SockFilter{Code: equal, K: call, Jf: 1}, deny)
	}
	filter = append(filter, unix.SockFilter{Code: give, K: unix.SECCOMP_RET_ALLOW})
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}

// measureGroup counts the processes that follow a leader, and the memory that they hold apart from mapped files.
func measureGroup(leader int) (processes int, bytes int64) {
	entries, _ := os.ReadDir("/proc") // What it could list is all that can be measured.
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == leader {
			continue
		}
		if group, err := syscall.Getpgid(pid); err != nil || group != leader {
			continue
		}
		status, _ := os.ReadFile("/proc/" + entry.Name() + "/status") // It may have ended.
		for line := range strings.Lines(string(status)) {
			if fields := strings.Fields(line); len(fields) == 3 && (fields[0] == "RssAnon:" || fields[0] == "RssShmem:") {
				kibibytes, _ := strconv.ParseInt(fields[1], 10, 64)
				bytes += kibibytes << 10
			}
		}
		processes++
	}
	return processes, bytes
}
