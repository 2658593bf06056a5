package launchpad_test

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/input"
	"refit.dev/refit/internal/launchpad"
	"refit.dev/refit/internal/manifest"
)

var update = flag.Bool("update", false, "rewrite testdata/rollouts.yaml")

const minimal = `apiVersion: launchpad.mirantis.com/mke/v1.5
kind: mke
spec:
  mcr: {version: 25.0.8}
  hosts:
    - {role: manager, ssh: {address: 10.0.0.1, user: ops}}
`

func lookupEnv(name string) (string, bool) {
	value, ok := map[string]string{"WHO": "ops", "EMPTY": "", "YES": "true", "TOKEN": "hunter2", "EVIL": "a\"\nkind: x"}[name]
	return value, ok
}

func convert(text string, options launchpad.Options) (launchpad.Result, error) {
	options.LookupEnv = lookupEnv
	return launchpad.Import(strings.NewReader(text), options)
}

func load(t *testing.T, text string, options launchpad.Options) (launchpad.Result, []manifest.Rollout) {
	t.Helper()
	result, err := convert(text, options)
	if err != nil {
		t.Fatal(err)
	}
	rollouts, err := manifest.Load([]string{input.Stdin}, strings.NewReader(result.Rollouts))
	if err != nil {
		t.Fatalf("%v\n%s", err, result.Rollouts)
	}
	return result, rollouts
}

func readFile(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestAFullFile(t *testing.T) {
	text := readFile(t, "testdata/launchpad.yaml")
	result, _ := load(t, text, launchpad.Options{})
	if *update {
		if err := os.WriteFile("testdata/rollouts.yaml", []byte(result.Rollouts), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if result.Rollouts != readFile(t, "testdata/rollouts.yaml") {
		t.Errorf("the rollouts have changed; run with -update and look at the difference:\n%s", result.Rollouts)
	}
	if strings.Contains(result.Rollouts, "hunter2") {
		t.Error("a password was copied")
	}
	windows, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	if same, _ := load(t, windows, launchpad.Options{}); same.Rollouts != result.Rollouts {
		t.Errorf("UTF-16 with CRLF gives:\n%s", same.Rollouts)
	}
}

func TestOnlyListedHostsAreUpgraded(t *testing.T) {
	text := minimal + `    - {role: worker, ssh: {address: 10.0.1.1}}
    - {role: worker, ssh: {address: 10.0.1.2}, mcrupgradeskip: $YES}
    - {role: worker, ssh: {address: 203.0.113.3}, mcrupgradeskip: true}
    - {role: worker, ssh: {address: 203.0.113.4}}
    - {role: worker, ssh: {address: 10.0.1.5, port: 2201}, mcrupgradeskip: true}
    - {role: worker, ssh: {address: 10.0.1.5, port: 2202}}
`
	linux := map[string]string{"kubernetes.io/os": "linux"}
	nodes := []*fleet.Node{{Name: "m1", Address: "10.0.0.1", Face: fleet.Face{Labels: map[string]string{"kubernetes.io/os": "linux", "node-role.kubernetes.io/master": ""}}}}
	for _, n := range "1234567" {
		nodes = append(nodes, &fleet.Node{Name: "w" + string(n), Address: "10.0.1." + string(n), Face: fleet.Face{Labels: linux}})
	}
	for _, c := range []struct {
		names map[string]string
		want  [][]string
	}{
		{nil, [][]string{{"m1"}, {"w1"}}},
		{map[string]string{"203.0.113.4": "w4", "10.0.1.5:2202": "w6"}, [][]string{{"m1"}, {"w1", "w4", "w6"}}},
		{map[string]string{"203.0.113.4": "w3", "203.0.113.3": "w3"}, [][]string{{"m1"}, {"w1"}}},
		{map[string]string{"203.0.113.4": "w2"}, [][]string{{"m1"}, {"w1"}}},
	} {
		_, rollouts := load(t, text, launchpad.Options{Nodes: c.names})
		free := make([][]string, len(rollouts))
		for i, rollout := range rollouts {
			r := fleet.NewRollout(rollout.NodeRollout)
			for _, n := range nodes {
				if r.Selects(n) && r.HoldOn(n, &fleet.Clock{}) == nil {
					free[i] = append(free[i], n.Name)
				}
			}
		}
		if !reflect.DeepEqual(free, c.want) {
			t.Errorf("with %v, these are upgraded: %v, want %v", c.names, free, c.want)
		}
	}
}

func TestHostsThatShareAnAddress(t *testing.T) {
	type names = map[string]string
	const one, other = "ssh: {address: 10.0.0.9, port: 2201}", "ssh: {address: 10.0.0.9, port: 2202}"
	for name, c := range map[string]struct {
		first, second string
		names         names
		// want gives the nodes that are not held, each with its port.
		want, fault string
	}{
		"none named":        {first: one, second: other},
		"one named":         {first: one, second: other, names: names{"10.0.0.9:2201": "a"}, want: "a:2201"},
		"both named":        {first: one, second: other, names: names{"10.0.0.9:2201": "a", "10.0.0.9:2202": "10.0.0.9"}, want: "a:2201 10.0.0.9:2202"},
		"a skipped one":     {first: one + ", mcrupgradeskip: true", second: other, names: names{"10.0.0.9:2201": "a"}},
		"port 22":           {first: other, second: "ssh: {address: 10.0.0.9, port: 22}", names: names{"10.0.0.9:22": "a"}, want: "a:22"},
		"port 22 unwritten": {first: other, second: "ssh: {address: 10.0.0.9}", names: names{"10.0.0.9:22": "a"}, want: "a:0"},
		"as a note says it": {first: other, second: "ssh: {address: 10.0.0.9, port: 22}", names: names{"10.0.0.9": "a"}, want: "a:22"},
		"beside WinRM":      {first: "winRM: {address: 10.0.0.9}", second: other, names: names{"10.0.0.9": "a"}, want: "a:2202"},
		"IPv6":              {first: "ssh: {address: 'fd00::9', port: 22}", second: "ssh: {address: 'fd00::9', port: 2202}", names: names{"[FD00:0::9]:22": "a"}, want: "a:22"},
		"no port":           {first: one, second: other, names: names{"10.0.0.9": "a"}, fault: "several hosts"},
		"another port":      {first: one, second: other, names: names{"10.0.0.9:22": "a"}, fault: "no host"},
	} {
		t.Run(name, func(t *testing.T) {
			text, options := minimal+"    - {role: worker, "+c.first+"}\n    - {role: worker, "+c.second+"}\n", launchpad.Options{Nodes: c.names}
			if c.fault != "" {
				if _, err := convert(text, options); err == nil || !strings.Contains(err.Error(), c.fault) {
					t.Errorf("got %v, want %q", err, c.fault)
				}
				return
			}
			_, rollouts := load(t, text, options)
			spec := rollouts[1].Spec
			var free []string
			for _, node := range spec.Holds[len(spec.Holds)-1].Except {
				i := slices.IndexFunc(spec.InPlace.SSH.Hosts, func(h api.SSHHost) bool { return h.Node == node })
				free = append(free, fmt.Sprint(node, ":", spec.InPlace.SSH.Hosts[i].Port))
			}
			if got := strings.Join(free, " "); got != c.want {
				t.Errorf("these are upgraded: %q, want %q", got, c.want)
			}
		})
	}
}

func TestOlderAPIVersions(t *testing.T) {
	want := []api.SSHHost{{Node: "10.0.0.1", SSHLogin: api.SSHLogin{User: "ops", Port: 2222, IdentityFile: "key"}}}
	for header, host := range map[string]string{
		"v1beta1\nkind: UCP":         "user: ops, sshPort: 2222, sshKeyPath: key",
		"v1\nkind: DockerEnterprise": "ssh: {user: ops, port: 2222, keyPath: key}",
		"mke/v1.1\nkind: mke":        "localhost: false, ssh: {user: ops, port: 2222, keyPath: key}",
	} {
		_, rollouts := load(t, "apiVersion: launchpad.mirantis.com/"+header+"\nspec: {engine: {version: 19.03.8}, hosts: [{role: manager, address: 10.0.0.1, "+host+"}]}", launchpad.Options{})
		if spec := rollouts[0].Spec; len(rollouts) != 1 || spec.Target.Version != "19.03.8" || !reflect.DeepEqual(spec.InPlace.SSH.Hosts, want) {
			t.Errorf("%s gives %+v", header, spec.InPlace.SSH)
		}
	}
}

func TestVersionsAndChannels(t *testing.T) {
	for _, c := range []struct{ mcr, flag, version, channel, note string }{
		{"version: 25.10", "", "25.10", "stable-25.10", "is a series"},
		{"channel: stable-25.0.8", "", "25.0.8", "stable-25.0.8", ""},
		{"channel: stable-25.0", "25.0.12", "25.0.12", "stable-25.0", ""},
		{"version: 25.0.1, channel: test-25.0.1/fips", "25.0.12", "25.0.12", "test-25.0.12/fips", ""},
		{"version: 25.0.8, repoURL: 'https://me:hunter2@example.com'", "", "25.0.8", "", "may hold a password"},
	} {
		result, rollouts := load(t, strings.Replace(minimal, "version: 25.0.8", c.mcr, 1), launchpad.Options{Version: c.flag})
		spec, notes := rollouts[0].Spec, strings.Join(result.Notes, "\n")
		if spec.Target.Version != c.version || string(spec.InPlace.Settings["channel"]) != c.channel || !strings.Contains(notes, c.note) || strings.Contains(result.Rollouts, "hunter2") {
			t.Errorf("%s gives:\n%s", c.mcr, result.Rollouts)
		}
	}
}

func TestARepoURLTakesNothingFromTheEnvironment(t *testing.T) {
	for url, want := range map[string]string{
		"https://dl.example/${TOKEN}/mcr": "", "https://$TOKEN.example": "", "${NO:-https://dl.example/$TOKEN}": "", "$NO": "",
		"https://dl.example/$$TOKEN": "https://dl.example/$TOKEN",
	} {
		result, rollouts := load(t, strings.Replace(minimal, "25.0.8", "25.0.8, repoURL: '"+url+"'", 1), launchpad.Options{})
		notes := strings.Join(result.Notes, "\n")
		if got := string(rollouts[0].Spec.InPlace.Settings["repoURL"]); got != want ||
			strings.Contains(notes, "Not carried over: repoURL") != (want == "") || strings.Contains(result.Rollouts, "hunter2") {
			t.Errorf("%s gives %q, want %q, with the notes:\n%s", url, got, want, notes)
		}
	}
}

func TestVariables(t *testing.T) {
	for text, want := range map[string]string{
		"$WHO/${WHO}x": "ops/opsx", "$$WHO $": "$WHO $", "a${EMPTY-b}": "a", "${EMPTY:-b}": "b", "${NO=$WHO}": "ops",
		"${WHO:=b}": "ops", "a${EMPTY+b}": "ab", "a${EMPTY:+b}${NO+c}": "a",
	} {
		_, rollouts := load(t, strings.Replace(minimal, "user: ops", "keyPath: '"+text+"'", 1), launchpad.Options{})
		if got := rollouts[0].Spec.InPlace.SSH.Hosts[0].IdentityFile; got != want {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}

func TestFaults(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{minimal, "", "is empty"},
		{minimal, "- a", "must be a mapping"},
		{"v1.5", "v2", "f:1: apiVersion: must be one of Launchpad's"},
		{"kind: mke", "kind: k0s", "f:2: kind"},
		{"kind: mke", "---\nkind: mke", "second document"},
		{"version: 25.0.8", "channel: stable", "--runtime-version"},
		{"25.0.8", "latest", "f:4: spec.mcr.version: must be a version"},
		{"  hosts:", "  mke: {installFlags: [--swarm-only]}\n  hosts:", "Swarm-only"},
		{"manager", "worker", "must have a host with the role manager"},
		{"manager", "boss", "f:6: spec.hosts[0].role"},
		{"role: manager", "role: manager, mcrUpgradeSkip: true", "write mcrupgradeskip"},
		{"user: ops", "mcrupgradeskip: true", "write mcrupgradeskip"},
		{"role: manager", "role: manager, mcrupgradeskip: $NO", "needs the variable NO"},
		{"role: manager", "role: manager, mcrupgradeskip: maybe", "must be true or false"},
		{"address: 10.0.0.1, ", "", "spec.hosts[0].ssh.address"},
		{"10.0.0.1", "-oProxyCommand=x", "must be an IP address"},
		{"user: ops", "user: 'ops:hunter2'", "must be a user's name"},
		{"user: ops", "keyPath: $EVIL", "must be the path"},
		{"user: ops", "user: '${WHO'", "write $$"},
		{"user: ops", "port: 65536", "from 1 to 65535"},
		{"ssh: {address: 10.0.0.1, user: ops}", "ssh: &a {address: a, bastion: *a}", "contains itself"},
	} {
		_, err := convert(strings.Replace(minimal, c.old, c.new, 1), launchpad.Options{})
		if err == nil || !strings.Contains(input.InFile("f", err).Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v, want %q", c.new, err, c.want)
		}
	}
	for want, options := range map[string]launchpad.Options{
		"no host with that address": {Nodes: map[string]string{"10.9.9.9": "a"}},
		"is no node's name":         {Nodes: map[string]string{"10.0.0.1": "a b"}},
		"--runtime-version must":    {Version: "new"},
	} {
		if _, err := convert(minimal, options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v, want %q", options, err, want)
		}
	}
}

func FuzzImport(f *testing.F) {
	f.Add(minimal)
	f.Add(readFile(f, "testdata/launchpad.yaml"))
	f.Add(minimal + "    - {role: worker, \"a\\n\\u2028---\": 1, ssh: {address: 'no', keyPath: '\"#é ${WHO:+$$}'}}\nmetadata: {name: '--1.'}")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := convert(text, launchpad.Options{}); err != nil {
			return
		}
		_, rollouts := load(t, text, launchpad.Options{})
		for _, r := range rollouts {
			rest := r.Spec.Holds[len(r.Spec.Holds)-1]
			if len(rest.Nodes) > 0 || slices.ContainsFunc(r.Spec.Holds[0].Nodes, func(n string) bool { return slices.Contains(rest.Except, n) }) {
				t.Errorf("%s has the holds %+v", r.Name, r.Spec.Holds)
			}
		}
	})
}
