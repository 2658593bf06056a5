//go:build providers

package clusterapi

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"
)

// shared is the management cluster of all tests. Each has MachineDeployments of its own.
var shared *management

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	// The tests mostly wait for controllers, so the number of cores is no guide.
	if err := flag.Set("test.parallel", "8"); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if shared, err = startManagement(ctx); err != nil {
		return err
	}
	if m.Run() != 0 {
		err = fmt.Errorf("the management cluster's logs:\n%s", shared.Logs())
	}
	cancel()
	return errors.Join(err, shared.Stop())
}
