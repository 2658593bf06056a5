package sandbox

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"refit.dev/refit/test/kubebin/filelock"
)

// scratch is a temporary directory, locked while its owner lives, so that a
// later run can tell what a killed one left behind.
type scratch struct {
	path string
	lock io.Closer
}

// scratchParent prefers memory, unless it is as small as a container's default.
func scratchParent() string {
	const (
		memory   = "/dev/shm"
		enough   = 2 << 30
		writable = 0x2
	)
	var stat syscall.Statfs_t
	if syscall.Statfs(memory, &stat) == nil && stat.Bavail*uint64(stat.Bsize) >= enough && syscall.Access(memory, writable) == nil {
		return memory
	}
	return os.TempDir()
}

func newScratch(parent string) (*scratch, error) {
	pattern := fmt.Sprintf("refit-sandbox-%d-*", os.Getuid())
	earlier, err := filepath.Glob(filepath.Join(parent, pattern))
	if err != nil {
		return nil, err
	}
	for _, path := range earlier {
		if err := removeIfAbandoned(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	path, err := os.MkdirTemp(parent, pattern)
	if err != nil {
		return nil, err
	}
	lock, err := filelock.Try(path)
	if err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	return &scratch{path: path, lock: lock}, nil
}

func removeIfAbandoned(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	// The owner of a new directory may not have locked it yet.
	if !info.IsDir() || time.Since(info.ModTime()) < time.Minute {
		return nil
	}
	lock, err := filelock.Try(path)
	if errors.Is(err, filelock.ErrHeld) {
		return nil
	}
	if err != nil {
		return err
	}
	return (&scratch{path: path, lock: lock}).Close()
}

// Close removes the directory.
func (s *scratch) Close() error {
	return errors.Join(os.RemoveAll(s.path), s.lock.Close())
}
