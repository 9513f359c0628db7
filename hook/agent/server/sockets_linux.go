package server

import (
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/podhook/podhook/hook/agent/direct"
)

// listener is a listening TCP socket.
type listener struct {
	address netip.AddrPort
	inode   string
}

// listeners lists the listening sockets of the whole pod. Unlike a test connection,
// reading /proc has no effect on a service.
func listeners() []listener {
	v4, _ := os.ReadFile("/proc/net/tcp")
	v6, _ := os.ReadFile("/proc/net/tcp6") // missing without IPv6
	return parseListeners(string(v4) + string(v6))
}

func parseListeners(table string) []listener {
	const local, state, inode, stateListen = 1, 3, 9, "0A"
	var found []listener
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if len(fields) <= inode || fields[state] != stateListen {
			continue
		}
		host, port, _ := strings.Cut(fields[local], ":")
		raw, _ := hex.DecodeString(host)
		for i := 0; i+4 <= len(raw); i += 4 { // printed as words of the machine's byte order
			binary.NativeEndian.PutUint32(raw[i:], binary.BigEndian.Uint32(raw[i:]))
		}
		ip, ok := netip.AddrFromSlice(raw)
		if number, err := strconv.ParseUint(port, 16, 16); ok && err == nil {
			found = append(found, listener{netip.AddrPortFrom(ip.Unmap(), uint16(number)), fields[inode]})
		}
	}
	return found
}

func listeningPorts() ([]int, error) {
	var ports []int
	for _, l := range listeners() {
		ports = append(ports, int(l.address.Port()))
	}
	slices.Sort(ports)
	return slices.Compact(ports), nil
}

// serving reports whether a process of this container is known to listen on a
// TCP port that other machines can reach.
func serving() bool {
	var sockets []string
	for _, l := range listeners() {
		// With shareProcessNamespace, the agents are among the processes.
		if !l.address.Addr().IsLoopback() && !direct.InRange(int(l.address.Port())) {
			sockets = append(sockets, "socket:["+l.inode+"]")
		}
	}
	if len(sockets) == 0 {
		return false
	}
	found := make(chan bool)
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread exits with its changed fsuid and fsgid
		processes, _ := filepath.Glob("/proc/[0-9]*")
		found <- slices.ContainsFunc(processes, func(dir string) bool { return holdsAny(dir, sockets) })
	}()
	return <-found
}

// holdsAny reports whether a process has one of files open. It must run on a locked
// thread, because it changes the fsuid. Images often start as root and drop to
// another user, whose file descriptors a container's root can read only with that
// user's fsuid.
func holdsAny(process string, files []string) bool {
	var owner unix.Stat_t
	if unix.Stat(process, &owner) != nil {
		return false
	}
	_, _ = unix.Setfsgid(int(owner.Gid)), unix.Setfsuid(int(owner.Uid)) // if this fails, no files are found
	links, _ := filepath.Glob(process + "/fd/*")
	return slices.ContainsFunc(links, func(link string) bool {
		target, _ := os.Readlink(link)
		return slices.Contains(files, target)
	})
}
