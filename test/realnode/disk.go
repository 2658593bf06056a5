//go:build realnode && linux

package realnode

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
)

// rootfs holds the files that every node starts with.
//
//go:embed rootfs
var rootfs embed.FS

// disk is a directory with all of a node that outlives a reboot. It is a tmpfs
// of its own, so one unmount discards it without touching what is bound into it.
type disk string

// root is the node's root file system.
func (d disk) root() string { return filepath.Join(string(d), "root") }

// create mounts the disk: the machine's root below an overlay, so that whatever
// a node writes anywhere stays in the node.
func (d disk) create() error {
	if err := os.Mkdir(string(d), 0o755); err != nil {
		return err
	}
	if err := mount("disk", string(d), "tmpfs", 0, "mode=755"); err != nil {
		return err
	}
	upper, work := filepath.Join(string(d), "upper"), filepath.Join(string(d), "work")
	for _, dir := range []string{upper, work, d.root()} {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
	}
	if err := mount("root", d.root(), "overlay", 0, "lowerdir=/,upperdir="+upper+",workdir="+work); err != nil {
		return err
	}
	// These start empty: containerd cannot keep its overlays on another one, and
	// the machine's own state and credentials are not the node's.
	for _, dir := range []string{"var/lib", "var/log", "root", "home", "mnt", "etc/kubernetes"} {
		if err := d.change(func(root *os.Root) error { return root.MkdirAll(dir, 0o755) }); err != nil {
			return err
		}
		if err := mount(path.Base(dir), filepath.Join(d.root(), dir), "tmpfs", 0, "mode=755"); err != nil {
			return err
		}
	}
	return d.install(rootfs, "rootfs")
}

func (d disk) discard() error {
	if err := syscall.Unmount(string(d), syscall.MNT_DETACH); err != nil {
		return fmt.Errorf("unmount %s: %w", d, err)
	}
	return os.Remove(string(d))
}

// install copies a tree to the node's root. Embedding loses file modes, so
// scripts are told by their first line.
func (d disk) install(tree fs.FS, top string) error {
	return fs.WalkDir(tree, top, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		mode := fs.FileMode(0o644)
		if strings.HasPrefix(string(content), "#!") {
			mode = 0o755
		}
		return d.writeFile(strings.TrimPrefix(name, top), content, mode)
	})
}

// writeFile creates a file, replacing a file or link of that name.
func (d disk) writeFile(name string, content []byte, mode fs.FileMode) error {
	name = strings.TrimPrefix(name, "/")
	return d.change(func(root *os.Root) error {
		if err := makeRoom(root, name); err != nil {
			return err
		}
		return root.WriteFile(name, content, mode)
	})
}

// symlink creates a link, replacing a file or link of that name.
func (d disk) symlink(target, name string) error {
	name = strings.TrimPrefix(name, "/")
	return d.change(func(root *os.Root) error {
		if err := makeRoom(root, name); err != nil {
			return err
		}
		return root.Symlink(target, name)
	})
}

// share makes a file of the machine appear in the node, read-only.
func (d disk) share(source, name string) error {
	if err := d.writeFile(name, nil, 0o644); err != nil {
		return err
	}
	target := filepath.Join(d.root(), name)
	if err := mount(source, target, "", syscall.MS_BIND, ""); err != nil {
		return err
	}
	return mount("", target, "", syscall.MS_BIND|syscall.MS_REMOUNT|syscall.MS_RDONLY, "")
}

// change gives access to the node's files that no symbolic link can lead out of.
func (d disk) change(f func(*os.Root) error) error {
	root, err := os.OpenRoot(d.root())
	if err != nil {
		return err
	}
	return errors.Join(f(root), root.Close())
}

func makeRoom(root *os.Root, name string) error {
	if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return root.MkdirAll(path.Dir(name), 0o755)
}

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := syscall.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mount %s at %s: %w", source, target, err)
	}
	return nil
}
