//go:build realnode && linux

package realnode

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// kubeletSysctls are the machine-wide settings, below /proc/sys, that a kubelet
// overwrites when it starts. A node has plain files in their place.
var kubeletSysctls = []string{
	"vm/overcommit_memory",
	"vm/panic_on_oom",
	"kernel/panic",
	"kernel/panic_on_oops",
	"kernel/keys/root_maxkeys",
	"kernel/keys/root_maxbytes",
}

// Sysctls holds kernel settings by their path below /proc/sys.
type Sysctls map[string]string

// ReadSysctls returns the machine's values of the settings that a kubelet overwrites.
func ReadSysctls() (Sysctls, error) {
	values := Sysctls{}
	for _, key := range kubeletSysctls {
		value, err := os.ReadFile(filepath.Join("/proc/sys", key))
		if err != nil {
			return nil, err
		}
		values[key] = strings.TrimSpace(string(value))
	}
	return values, nil
}

// Verify fails if the machine's values are no longer these.
func (s Sysctls) Verify() error {
	now, err := ReadSysctls()
	if err != nil {
		return err
	}
	for _, key := range kubeletSysctls {
		if now[key] != s[key] {
			err = errors.Join(err, fmt.Errorf("the machine's /proc/sys/%s changed from %s to %s", key, s[key], now[key]))
		}
	}
	return err
}
