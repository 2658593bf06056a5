//go:build realnode && linux

package realnode

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// downtime is how long a rebooting node stays off. It is long enough for a
// second node to be seen down at the same time, and far too short for the
// control plane to notice: a rebooting node stays Ready.
const downtime = 2 * time.Second

// Node is one machine of a Cluster.
type Node struct {
	// Name is the host name, and the name of the Node object.
	Name string
	// Address is the node's IP address, the same on every boot.
	Address string

	port   port
	disk   disk
	cgroup cgroup

	mu      sync.Mutex
	bootIDs []string
	running bool
}

// Exec runs a `sh -c` script in the node and returns what it printed, trimmed.
func (n *Node) Exec(ctx context.Context, script string) (string, error) {
	return output(ctx, "node-exec", n.Name, "sh", "-c", script)
}

// WriteFile creates or replaces a file in the node, and its directories.
func (n *Node) WriteFile(name string, content []byte, mode fs.FileMode) error {
	return n.disk.writeFile(name, content, mode)
}

// Share makes a file of the machine, such as a program, appear read-only in
// the node. It takes effect with the next boot.
func (n *Node) Share(source, name string) error {
	return n.disk.share(source, name)
}

// BootID returns the ID of the running boot, or "" while the node is off.
func (n *Node) BootID() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.running {
		return ""
	}
	return n.bootIDs[len(n.bootIDs)-1]
}

// BootIDs returns the ID of every boot so far, oldest first.
func (n *Node) BootIDs() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.bootIDs)
}

// powerOn boots the node, and boots it again after each reboot, calling down in
// between. The function that it returns cuts the power and reports what went wrong.
func (n *Node) powerOn(ctx context.Context, down func(context.Context, *Node) error) (func() error, error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	first, err := n.boot(ctx)
	if err != nil {
		cancel()
		return nil, err
	}
	n.markUp(first.id)
	result := make(chan error, 1)
	go func() { result <- n.run(ctx, first, down) }()
	return func() error {
		cancel()
		return <-result
	}, nil
}

func (n *Node) run(ctx context.Context, current *boot, down func(context.Context, *Node) error) error {
	for {
		err := current.wait(ctx)
		n.markDown()
		if err == nil && ctx.Err() == nil {
			err = down(ctx, n)
		}
		if err := errors.Join(err, current.release()); err != nil {
			return fmt.Errorf("%s went down: %w", n.Name, err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(downtime):
		}
		if current, err = n.boot(ctx); err != nil {
			return err
		}
		n.markUp(current.id)
	}
}

func (n *Node) markUp(bootID string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.running, n.bootIDs = true, append(n.bootIDs, bootID)
}

func (n *Node) markDown() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.running = false
}

func (n *Node) logPath(service string) string {
	return filepath.Join(n.disk.root(), "var/log", service+".log")
}

// logTail returns the end of a service's log, for a failure message.
func (n *Node) logTail(service string) string {
	const keep = 10
	content, err := os.ReadFile(n.logPath(service))
	if err != nil {
		return err.Error()
	}
	lines := slices.Collect(strings.Lines(string(content)))
	return strings.Join(lines[max(0, len(lines)-keep):], "")
}
