//go:build realnode && linux

package realnode

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const cgroupMount = "/sys/fs/cgroup"

// cgroup is one control group: its directory in each mounted hierarchy.
type cgroup []string

// parentCgroup returns the group below which a test run creates its own. With
// cgroup v1 that is the caller's, so that the caller's limits go on applying.
// With v2 it is the root, since a group with processes cannot hand down controllers.
func parentCgroup() (cgroup, error) {
	if exists(filepath.Join(cgroupMount, "cgroup.controllers")) {
		return cgroup{cgroupMount}, nil
	}
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	var group cgroup
	for line := range strings.Lines(string(memberships)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, path, _ := strings.Cut(rest, ":")
		hierarchy := strings.TrimPrefix(controllers, "name=")
		if hierarchy == "" {
			hierarchy = "unified"
		}
		if exists(filepath.Join(cgroupMount, hierarchy)) {
			group = append(group, filepath.Join(cgroupMount, hierarchy, path))
		}
	}
	if len(group) == 0 {
		return nil, fmt.Errorf("no cgroup hierarchy is mounted at %s", cgroupMount)
	}
	return group, nil
}

// create makes a group below g.
func (g cgroup) create(name string) (cgroup, error) {
	var child cgroup
	for _, parent := range g {
		dir := filepath.Join(parent, name)
		if err := os.Mkdir(dir, 0o755); err != nil {
			return nil, errors.Join(err, child.remove())
		}
		child = append(child, dir)
		if err := inheritCpuset(parent, dir); err != nil {
			return nil, errors.Join(err, child.remove())
		}
	}
	return child, nil
}

// inheritCpuset fills in a new v1 cpuset, which takes no process while it is empty.
func inheritCpuset(parent, dir string) error {
	if !exists(filepath.Join(dir, "cpuset.effective_cpus")) {
		return nil
	}
	for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
		value, err := os.ReadFile(filepath.Join(parent, name))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, name), value, 0); err != nil {
			return err
		}
	}
	return nil
}

// delegate makes g's v2 controllers available to the groups below it.
func (g cgroup) delegate() error {
	for _, dir := range g {
		controllers, err := os.ReadFile(filepath.Join(dir, "cgroup.controllers"))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		for name := range strings.FieldsSeq(string(controllers)) {
			if err := os.WriteFile(filepath.Join(dir, "cgroup.subtree_control"), []byte("+"+name), 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// add moves a process into g.
func (g cgroup) add(pid int) error {
	for _, dir := range g {
		if err := os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0); err != nil {
			return err
		}
	}
	return nil
}

// remove deletes g and the groups below it, whose processes must have been killed.
func (g cgroup) remove() error {
	var dirs []string
	var errs error
	for _, top := range g {
		errs = errors.Join(errs, filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return err
		}))
	}
	// A group stays busy for a moment after its last process has gone.
	deadline := time.Now().Add(10 * time.Second)
	for _, dir := range slices.Backward(dirs) {
		err := os.Remove(dir)
		for errors.Is(err, syscall.EBUSY) && time.Now().Before(deadline) {
			time.Sleep(20 * time.Millisecond)
			err = os.Remove(dir)
		}
		errs = errors.Join(errs, err)
	}
	return errs
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
