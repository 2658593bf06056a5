package cli

import (
	"context"
	"fmt"
	"net"
	"net/netip"

	"github.com/spf13/cobra"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/view"
	"refit.dev/refit/internal/web"
)

const defaultUIPort = 7334

func (a *app) ui() *cobra.Command {
	var port uint16
	cmd := &cobra.Command{
		Use:   "ui [--port PORT]",
		Short: "Serve a live web page of the rollouts, on this machine only",
		Long: `Serve a live web page of the rollouts until Ctrl-C: a map of the nodes, progress
against the forecast, waits, findings, and each node's history. It changes
nothing. It listens on 127.0.0.1 and has no login, so every user of this machine
can read it.`,
		Example: "  refit ui\n  refit ui --port 0 --context production",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("ui shows all rollouts, and takes no name; usage: %s", cmd.UseLine())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			client, err := a.connection.open(ctx)
			if err != nil {
				return err
			}
			address := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port)
			listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address.String())
			if err != nil {
				return fmt.Errorf("%w; choose another port with --port, or any free one with --port 0", err)
			}
			served := view.Served{URL: "http://" + listener.Addr().String() + "/"}
			if err := show(a, served, "Open "+served.URL+" in a browser. Ctrl-C stops it.\n"); err != nil {
				return err
			}
			trouble := func(ctx context.Context, p *fleet.Pod) string { return readTrouble(ctx, client, p) }
			if err := web.Serve(ctx, listener, web.Follow(ctx, client, a.connection.again(), trouble)); err != nil {
				return failed("%w", err)
			}
			return nil
		},
	}
	cmd.Flags().Uint16Var(&port, "port", defaultUIPort, "the `PORT` on 127.0.0.1, or 0 for any free one")
	return cmd
}
