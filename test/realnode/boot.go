//go:build realnode && linux

package realnode

import (
	"bufio"
	"context"
	_ "embed" // for bootScript
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"k8s.io/apimachinery/pkg/util/uuid"
)

//go:embed scripts/boot.sh
var bootScript string

const namespaces = syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC

// boot is one life of a node: its init, and what must be released after it.
type boot struct {
	id   string
	init *exec.Cmd
	undo undo
}

// boot starts the node's init and returns once commands can be run in the node.
// Ending ctx cuts the power.
func (n *Node) boot(ctx context.Context) (*boot, error) {
	b := &boot{id: string(uuid.NewUUID())}
	if err := b.start(ctx, n); err != nil {
		if b.init != nil && b.init.Process != nil {
			err = errors.Join(err, b.init.Process.Kill(), b.init.Wait())
		}
		return nil, fmt.Errorf("boot %s: %w\n%s", n.Name, errors.Join(err, b.release()), n.logTail("console"))
	}
	return b, nil
}

func (b *boot) start(ctx context.Context, n *Node) error {
	group, err := n.cgroup.create(n.Name)
	if err != nil {
		return err
	}
	b.undo.add(group.remove)
	console, err := os.OpenFile(n.logPath("console"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	b.undo.add(console.Close)
	up, signalUp, err := os.Pipe()
	if err != nil {
		return err
	}
	b.undo.add(up.Close)

	// The init waits for a line before it goes on: a cgroup namespace is rooted
	// where its creator is, and the script needs eth0.
	b.init = exec.CommandContext(ctx, "sh", "-c", `read -r _ && exec unshare --cgroup sh -c "$0" boot.sh`, bootScript)
	b.init.SysProcAttr = &syscall.SysProcAttr{Cloneflags: namespaces, Setsid: true}
	b.init.Env = b.environment(n)
	b.init.Stdout, b.init.Stderr, b.init.ExtraFiles = console, console, []*os.File{signalUp}
	proceed, err := b.init.StdinPipe()
	if err == nil {
		err = b.init.Start()
	}
	if err := errors.Join(err, signalUp.Close()); err != nil {
		return err
	}
	pid := b.init.Process.Pid
	if err := group.add(pid); err != nil {
		return err
	}
	if err := b.connect(ctx, n.port, pid); err != nil {
		return err
	}
	if _, err := io.WriteString(proceed, "\n"); err != nil {
		return err
	}
	if _, err := bufio.NewReader(up).ReadString('\n'); err != nil {
		return fmt.Errorf("the init ended early: %w", err)
	}

	// Only now may node-exec find the node: until here its root was the machine's.
	pidFile := filepath.Join(string(n.disk), "pid")
	b.undo.add(func() error { return os.RemoveAll(pidFile) })
	return os.WriteFile(pidFile, []byte(strconv.Itoa(pid)), 0o644)
}

func (b *boot) environment(n *Node) []string {
	return []string{
		"PATH=" + os.Getenv("PATH"),
		"NODE_NAME=" + n.Name,
		"NODE_ROOT=" + n.disk.root(),
		"NODE_CIDR=" + n.Address + "/24",
		"NODE_GATEWAY=" + gateway,
		"NODE_BOOT_ID=" + b.id,
		"NODE_SYSCTLS=" + strings.Join(kubeletSysctls, " "),
	}
}

// connect plugs the boot into the bridge. It holds the network namespace open
// until the link is deleted, because the kernel would otherwise delete the link
// at a time of its own choosing, perhaps after the next boot wants the name.
func (b *boot) connect(ctx context.Context, p port, pid int) error {
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
	if err != nil {
		return err
	}
	b.undo.add(namespace.Close)
	ctx = context.WithoutCancel(ctx)
	if err := p.plug(ctx, pid); err != nil {
		return err
	}
	b.undo.add(func() error { return p.unplug(ctx) })
	return nil
}

// wait returns when the node has gone down: by a reboot, or because ctx ended.
// The boot must then be released.
func (b *boot) wait(ctx context.Context) error {
	if err := b.init.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (b *boot) release() error { return b.undo.run() }
