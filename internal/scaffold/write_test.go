package scaffold

import (
	"flag"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/manifest"
)

var update = flag.Bool("update", false, "rewrite the golden file")

func sample() []Pool {
	return Pools([]*fleet.Node{
		node("cp-1", ubuntu, role+"control-plane"), node("cp-2", ubuntu, role+"control-plane", "kubelet=v1.34.1"),
		node("general-1", al2023, onAWS, "karpenter.sh/nodepool=general"),
		node("ng-1", al2023, onAWS, "alpha.eksctl.io/nodegroup-name=ng", "topology.kubernetes.io/region=eu-west-1"),
		node("burst-1", ubuntu, "id=hcloud://1", "hcloud/node-group=burst"),
		machine("gpu-1", "MachineSet", "prod-gpu-x7k2p", "node.cluster.x-k8s.io/pool=gpu"),
		node("db-1", rocky, "pool=010"), node("edge-1", "Garden Linux 1877.10"), node("edge-2", "Talos (v1.11.2)"),
	})
}

func TestGolden(t *testing.T) {
	const path = "testdata/rollouts.yaml"
	got := Write(sample())
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(path); err != nil || got != string(want) {
		t.Errorf("differs from %s (%v); see how with -update and git diff", path, err)
	}
	load(t, sample())
}

func TestSuggestionsLoadWhenUncommented(t *testing.T) {
	text := regexp.MustCompile(`(?m)^( +)# (stages|windows|context|osImage):`).ReplaceAllString(Write(sample()), "$1$2:")
	rollouts, err := manifest.Load([]string{"-"}, strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range rollouts {
		if len(r.Spec.Stages) != 1 || len(r.Spec.Windows) != 1 {
			t.Errorf("%s has no stage or no window", r.Name)
		}
	}
}

func TestScalarsStayTextForKubectl(t *testing.T) {
	for _, s := range append([]string{"y", "Off", "NULL", "~", "1_000", "12:30", "a: b", "\n#"}, awkward...) {
		var got any
		if err := yaml.Unmarshal([]byte(scalar(s)), &got); err != nil || got != s {
			t.Errorf("%q came back as %#v, error %v", s, got, err)
		}
	}
}

func TestBlanksFail(t *testing.T) {
	for _, script := range allScripts() {
		if out, err := exec.CommandContext(t.Context(), "sh", "-c", script).CombinedOutput(); err == nil || !strings.HasPrefix(string(out), fillIn) {
			t.Errorf("error %v, output %q", err, out)
		}
	}
}

func TestRecipes(t *testing.T) {
	for want, nodes := range map[string][]*fleet.Node{
		"kubeadm ":                   {node("a", ubuntu)},
		"k3s ":                       {node("a", ubuntu, "kubelet=v1.33.4+k3s1")},
		"gardenlinux 1877.10":        {node("a", "Garden Linux 1877.10"), node("b", "Garden Linux 1877.9")},
		"flatcar 4230.2.1":           {node("a", "Flatcar Container Linux by Kinvolk 4230.2.1 (Oklo)")},
		"rpm-ostree 42.20250901.3.0": {node("a", "Fedora CoreOS 42.20250901.3.0")},
	} {
		pools := Pools(nodes)
		if r := fleet.NewRollout(load(t, pools)[0].NodeRollout); string(r.InPlace.Recipe)+" "+r.Target.Version != want || r.Fault != "" || assumptions[r.InPlace.Recipe] == "" {
			t.Errorf("want %q, got the fault %q and:\n%s", want, r.Fault, Write(pools))
		}
	}
	for _, nodes := range [][]*fleet.Node{
		{node("a", ubuntu, "kubelet=v1.33.4+rke2r1")},
		{node("a", ubuntu, "kubelet=v1.33.4+k3s1"), node("b", ubuntu)},
		{node("a", "Red Hat Enterprise Linux CoreOS 418.94.202501221327-0")},
		{node("a", "Garden Linux 1877.10"), node("b", "Garden Linux today")},
		clusters["kOps"].nodes,
	} {
		if text := Write(Pools(nodes)); strings.Contains(text, "recipe:") {
			t.Errorf("these nodes get a recipe:\n%s", text)
		}
	}
}

func TestNoNodes(t *testing.T) {
	if text := Write(Pools(nil)); text != "" {
		t.Errorf("got %q", text)
	}
}

func TestCommandsStayOnOneLine(t *testing.T) {
	if cut := regexp.MustCompile(`(?m)^.*(\brefit|run:)$`).FindString(Write(sample())); cut != "" {
		t.Errorf("a command is cut: %s", cut)
	}
	for recipe := range assumptions {
		if text := Write([]Pool{{Recipe: recipe}}); !strings.Contains(text, "run: refit recipes "+string(recipe)+"\n") {
			t.Errorf("a command is cut:\n%s", text)
		}
	}
}
