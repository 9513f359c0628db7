package background

import "syscall"

// detached puts a child in its own process group, so that it does not get this group's signals.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
