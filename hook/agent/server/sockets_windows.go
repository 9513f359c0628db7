package server

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/windows"
)

var getExtendedTCPTable = windows.NewLazySystemDLL("iphlpapi.dll").NewProc("GetExtendedTcpTable")

// tcpTable is the layout of MIB_TCPTABLE_OWNER_PID for one address family: a
// count of 4 bytes, and then the rows.
type tcpTable struct {
	family          uintptr
	rowSize, portAt int
}

// listeningPorts lists the TCP ports of the whole pod, which shares one network
// compartment.
func listeningPorts() ([]int, error) {
	ports, err := tcpTable{windows.AF_INET, 24, 8}.listening()
	v6, _ := tcpTable{windows.AF_INET6, 56, 20}.listening() // unsupported without IPv6
	ports = append(ports, v6...)
	slices.Sort(ports)
	return slices.Compact(ports), err
}

func (t tcpTable) listening() (ports []int, err error) {
	const ownerPIDListener, attempts = 3, 10
	size := uint32(4 << 10)
	for range attempts { // the table may grow between two calls
		data := make([]byte, size)
		code, _, _ := getExtendedTCPTable.Call(uintptr(unsafe.Pointer(&data[0])), uintptr(unsafe.Pointer(&size)), 0, t.family, ownerPIDListener, 0)
		if code == 0 {
			for row := range int(binary.LittleEndian.Uint32(data)) {
				ports = append(ports, int(binary.BigEndian.Uint16(data[4+row*t.rowSize+t.portAt:])))
			}
			return ports, nil
		}
		if err = windows.Errno(code); !errors.Is(err, windows.ERROR_INSUFFICIENT_BUFFER) {
			break
		}
	}
	return nil, os.NewSyscallError("GetExtendedTcpTable", err)
}

// serving is always false on Windows, so a health check runs only on its normal schedule.
func serving() bool { return false }
