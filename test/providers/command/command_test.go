package command

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/provider"
	"refit.dev/refit/internal/provider/command"
	"refit.dev/refit/internal/transport"
	"refit.dev/refit/test/providers/contract"
	"refit.dev/refit/test/sandbox"
)

func newCloud(t *testing.T, spec sandbox.NodeSpec, template sandbox.Template) (*sandbox.Cluster, *sandbox.Cloud) {
	t.Helper()
	t.Parallel()
	c := sandbox.New(t, sandbox.Options{})
	machines, err := c.AddNodes(t.Context(), sandbox.Pool(3, spec, "fsn1-dc14", "nbg1-dc3", "hel1-dc2")...)
	if err != nil {
		t.Fatal(err)
	}
	return c, c.NewCloud("cloud", template, machines...)
}

func TestContract(t *testing.T) {
	c, cloud := newCloud(t, sandbox.NodeSpec{Name: "node"}, sandbox.Template{})
	refuse := func(words string) { cloud.Edit(func(t *sandbox.Template) { t.Refusal = words }) }
	contract.Run(t, contract.Rig{
		RunsScripts: true,
		Open: func(fuse *contract.Fuse) provider.Provider {
			return command.New(api.Command{Create: cloud.Create, Delete: cloud.Delete}, func(ctx context.Context, script transport.Command) (out transport.Outcome, err error) {
				if crash := fuse.Do(true, func() { out, err = command.Local(ctx, script) }); crash != nil {
					return transport.Outcome{}, crash
				}
				return out, err
			})
		},
		Nodes: func(ctx context.Context) (nodes []api.Machine, _ error) {
			list, err := c.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
			for i := range list.Items {
				if n := &list.Items[i]; c.Machine(n.Name) != nil {
					nodes = append(nodes, fleet.NewNode(n).Machine())
				}
			}
			return nodes, err
		},
		Census: func(context.Context) (contract.Census, error) {
			ledger := cloud.Ledger()
			return contract.Census{Machines: len(ledger.Alive), Wanted: len(ledger.Alive), Born: ledger.Made}, nil
		},
		Starve: func(context.Context) (string, func(context.Context) error, error) {
			refuse("sold out")
			return "sold out", func(context.Context) error { refuse(""); return nil }, nil
		},
		ChoosesZone: true,
	})
}

// hcloud stands in for the three commands that the example uses.
const hcloud = `#!/bin/sh
case "$1 $2" in
"server list") ls '%s/steps/versions' ;;
"server create") REFIT_NODE=$4 REFIT_ADDRESS=
%s ;;
"server delete") REFIT_NODE=$3
%s ;;
*) exit 2 ;;
esac
`

func TestExample(t *testing.T) {
	spec := sandbox.NodeSpec{Name: "worker", Labels: map[string]string{"pool": "workers"}, VersionIsKubelet: true, Version: "v1.33.4"}
	template := sandbox.Template{NodeSpec: spec, KeepName: true}
	template.Version = "v1.34.3"
	c, cloud := newCloud(t, spec, template)
	bin := t.TempDir()
	if err := os.WriteFile(filepath.Join(bin, "hcloud"), fmt.Appendf(nil, hcloud, c.Dir, cloud.Create, cloud.Delete), 0o700); err != nil {
		t.Fatal(err)
	}
	contract.Example{File: "command.yaml", Cluster: c, Pool: spec.Labels, Env: []string{"PATH=" + bin + ":" + os.Getenv("PATH")}}.Run(t)
	if ledger := cloud.Ledger(); ledger.Made != 3 || len(ledger.Alive) != 3 {
		t.Errorf("the cloud has %+v", ledger)
	}
}

func TestWhatCreatePrints(t *testing.T) {
	for script, want := range map[string]fleet.Reply{
		`echo working; echo "new-$REFIT_ZONE"; echo done >&2`: {Progress: fleet.Done, Machine: api.Machine{Node: "new-a"}},
		`echo aws:///a/i-1`:      {Progress: fleet.Done, Machine: api.Machine{ProviderID: "aws:///a/i-1"}},
		`echo 'Server created!'`: {Progress: fleet.Refused, Message: "no node name or provider ID"},
		`true`:                   {Progress: fleet.Refused, Message: "no node name or provider ID"},
		`echo busy >&2; exit 75`: {Progress: fleet.Later, Message: "busy"},
		`echo lost; exit 255`:    {Progress: fleet.Unsure, Message: "lost"},
	} {
		got, err := command.New(api.Command{Create: script}, command.Local).Create(t.Context(), fleet.Request{ID: "id", Like: api.Machine{Zone: "a"}})
		if err != nil || got.Progress != want.Progress || got.Machine != want.Machine || !strings.Contains(got.Message, want.Message) {
			t.Errorf("%s: the reply is %+v with the error %v, want %+v", script, got, err, want)
		}
	}
}
