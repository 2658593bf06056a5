package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	// dialTimeout is short, so that a host that has come back is soon tried afresh.
	dialTimeout = 5 * time.Second
	// loginTimeout leaves time to confirm the use of an agent's key.
	loginTimeout = 25 * time.Second
	// maxHandshakes is how many logins may be in progress through one jump host.
	maxHandshakes = 8
	// probes is how many keepalives fit into the time that a host may be silent.
	probes = 8
)

// wire is a connection that notes whether anything arrives.
type wire struct {
	net.Conn
	heard atomic.Bool
}

func (w *wire) Read(data []byte) (int, error) {
	n, err := w.Conn.Read(data)
	w.heard.Store(true)
	return n, err
}

// connect logs in. What it opens is closed when the link's life ends.
func (p *pool) connect(l *link) (*ssh.Client, *wire, error) {
	h := l.hop
	var via *link
	if h.via != nil {
		var err error
		if via, _, err = p.acquire(l.life, h.via); err != nil {
			return nil, nil, fmt.Errorf("jump host: %w", err)
		}
		detach := context.AfterFunc(via.life, func() { l.end(fmt.Errorf("lost the jump host %s: %w", h.via, context.Cause(via.life))) })
		context.AfterFunc(l.life, func() { detach(); p.release(via) })
	}
	ctx, cancel := context.WithTimeoutCause(l.life, loginTimeout, fmt.Errorf("no login within %s", loginTimeout))
	defer cancel()
	keys, err := p.credentials(ctx, h)
	if err != nil {
		return nil, nil, err
	}
	if len(keys.signers) == 0 {
		return nil, nil, keys.refusal()
	}
	conn, err := dial(ctx, h, via)
	if err != nil {
		return nil, nil, err
	}
	context.AfterFunc(l.life, func() { _ = conn.Close() })
	// Only now, so that hosts that are down keep no others waiting.
	if via != nil {
		select {
		case via.handshakes <- struct{}{}:
			defer func() { <-via.handshakes }()
		case <-ctx.Done():
			return nil, nil, fmt.Errorf("wait for a turn at the jump host %s: %w", h.via, context.Cause(ctx))
		}
	}
	w := &wire{Conn: conn}
	client, err := within(ctx, l.life, func() (*ssh.Client, error) { return login(w, keys) })
	if _, explained := errors.AsType[*lastingError](err); err != nil && !explained {
		err = fmt.Errorf("log in as %s: %w", h, err)
	}
	return client, w, err
}

func dial(ctx context.Context, h *hop, via *link) (conn net.Conn, err error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	way := h.address()
	if via == nil {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", way)
	} else {
		conn, err = via.client.DialContext(ctx, "tcp", way)
		way += " through " + h.via.address()
	}
	refusal, refused := errors.AsType[*ssh.OpenChannelError](err)
	switch {
	case err == nil:
		return conn, nil
	case refused && refusal.Reason == ssh.Prohibited:
		return nil, lastingf("cannot reach %s: the jump host forbids it; see AllowTcpForwarding and PermitOpen in its sshd_config", way)
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("no answer within %s", dialTimeout)
	}
	return nil, fmt.Errorf("cannot reach %s: %w", way, err)
}

func login(conn net.Conn, keys *credentials) (*ssh.Client, error) {
	offered := false
	c, channels, requests, err := ssh.NewClientConn(conn, keys.hop.address(), &ssh.ClientConfig{
		User: keys.hop.user, HostKeyCallback: keys.known.verify, HostKeyAlgorithms: keys.known.algorithms(),
		Auth: []ssh.AuthMethod{ssh.PublicKeysCallback(func() ([]ssh.Signer, error) {
			offered = true
			return keys.signers, nil
		})},
		AuthCallback: keys.goOn,
	})
	if err == nil {
		return ssh.NewClient(c, channels, requests), nil
	}
	if explained, ok := errors.AsType[*lastingError](err); ok {
		return nil, explained
	}
	// x/crypto has no type for a refused login. It is what remains once keys were offered and the connection held.
	_, failed := errors.AsType[*net.OpError](err)
	if offered && !failed && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		if keys.unsigned != nil {
			return nil, keys.unsigned
		} else if !strings.Contains(err.Error(), "no supported methods remain") {
			return nil, keys.brokenOff(err)
		}
		return nil, keys.refusal()
	}
	return nil, err
}

// watch ends a link whose host has gone. A host that reboots or loses power need not close
// its connections; a probe draws a reset from it once it is back, and silence tells before that.
func (l *link) watch(w *wire, silence time.Duration) {
	go func() { l.end(fmt.Errorf("it was closed: %w", cmp.Or(l.client.Wait(), io.EOF))) }()
	tick := time.NewTicker(silence / probes)
	defer tick.Stop()
	var probing atomic.Bool
	// Ticks are counted, not time, so that Refit's own stall is not held against the host.
	for quiet := 0; quiet < probes; quiet++ {
		select {
		case <-l.life.Done():
			return
		case <-tick.C:
		}
		if w.heard.Swap(false) {
			quiet = -1
		} else if !probing.Swap(true) {
			go func() {
				// Any answer will do, and a failure shows in Wait.
				_, _, _ = l.client.SendRequest("keepalive@openssh.com", true, nil)
				probing.Store(false)
			}()
		}
	}
	l.end(fmt.Errorf("no answer for %s", silence))
}
