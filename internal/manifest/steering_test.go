package manifest_test

import (
	"strings"
	"testing"

	"refit.dev/refit/internal/manifest"
)

func TestSteeringFaultsGiveTheRightForm(t *testing.T) {
	gate := func(fields string) string { return "verify: {gates: [{name: a, " + fields + "}]}" }
	for field, want := range map[string]string{
		`windows: [{start: "9:00", end: "10:00"}]`:                                      `spec.windows[0].start: "9:00" is not a time: write one from "00:00" to "23:59"`,
		`windows: [{start: "21:00", end: 5am}]`:                                         `spec.windows[0].end: "5am" is not a time`,
		`windows: [{start: 2100, end: "05:00"}]`:                                        `spec.windows[0].start: is a number to YAML`,
		`windows: [{days: [Monday], start: "21:00", end: "05:00"}]`:                     `must be Mon, Tue, Wed, Thu, Fri, Sat or Sun, not "Monday"`,
		`windows: [{start: "21:00", end: "05:00", timeZone: Berlin}]`:                   `spec.windows[0].timeZone: "Berlin" is not a time zone: write its IANA name, such as Europe/Berlin`,
		`freezes: [{from: 2030-12-20, until: "2031-01-03T00:00:00Z"}]`:                  `spec.freezes[0].from: must be a time with its offset, such as 2030-12-20T00:00:00Z`,
		`freezes: [{from: "2031-01-03T00:00:00Z", until: "2031-01-03T00:30:00+01:00"}]`: `spec.freezes[0].until: must be later than from`,
		`stages: [{upTo: 0}]`:                                                         `spec.stages[0].upTo: must be a whole number from 1`,
		`stages: [{upTo: 1, nodes: [a]}]`:                                             `must give exactly one of upTo, selector and nodes`,
		`stages: [{upTo: 1, soak: 1 day}]`:                                            `write 24h`,
		`stages: [{upTo: 1, holdRest: true}, {upTo: 2}]`:                              `spec.stages: can have holdRest only on the last stage`,
		`after: [workers]`:                                                            `would wait for itself`,
		`topology: {mode: Spread, order: [a]}`:                                        `spec.topology.order: needs mode OneAtATime`,
		`topology: {mode: Spread, key: "a b"}`:                                        `is not a valid key`,
		`holds: [{selector: {gpu: "yes"}, reason: x}]`:                                `spec.holds[0].selector.gpu: unknown field`,
		`hooks: {beforeDrain: [{name: a}]}`:                                           `must give exactly one of script, http and job`,
		`hooks: {afterNode: [{name: a, script: {run: x}}]}`:                           `script.transport: is required: it must be Agent, SSH or Local`,
		`hooks: {afterRollout: [{name: a, http: {url: "http://$(REFIT_ADDRESS)/"}}]}`: `has no host here`,
		gate(`cel: "node.metadata.name =="`):                                          `spec.verify.gates[0].cel: at column`,
		`hooks: {beforeRollout: [{name: a, script: {transport: SSH, run: x}}]}`:       `spec.hooks.beforeRollout: can have a script only with the transport Local`,
		`hooks: {afterRollout: [{name: a, script: {transport: Agent, run: x}}]}`:      `spec.hooks.afterRollout: can have a script only with the transport Local`,
		gate(`cel: "size(node)"`):                                                     `must give true or false`,
		gate(`http: {url: "example.test"}`):                                           `must begin with http:// or https://`,
		gate(`http: {url: "https://a.test", caBundle: x}`):                            `must be PEM text`,
		gate(`promQL: {url: "http://a.test", query: "$(REFIT_NODE)"}`):                `must stand inside double quotes`,
	} {
		if _, err := load(sample + "  " + field + "\n"); err == nil || !strings.HasPrefix(err.Error(), "<stdin>:24: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got: %v\nwant: %s", field, err, want)
		}
	}
}

func TestSteeringBesideAFaultIsAccepted(t *testing.T) {
	for _, field := range []string{
		`stages: []`,
		`stages: [{upTo: 1, holdRest: false}, {upTo: 2, holdRest: true}]`,
		`hooks: {beforeRollout: [{name: a, script: {transport: Local, run: x}}, {name: b, http: {url: "http://a.test"}}]}`,
		`hooks: {beforeDrain: [{name: a, script: {transport: Agent, run: x}}]}`,
	} {
		if _, err := load(sample + "  " + field + "\n"); err != nil {
			t.Errorf("%s: %v", field, err)
		}
	}
}

func TestCertificatesForAListNeedAURL(t *testing.T) {
	const want = "<stdin>:10: spec.target.follow.caBundle: needs url"
	_, err := load(strings.Replace(sample, `version: "1877.10"`, `follow: {constraint: "~1877", configMap: {namespace: a, name: b}, caBundle: x}`, 1))
	if err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("\n got: %v\nwant: %s", err, want)
	}
}

func TestAPolicyIsReadAndChecked(t *testing.T) {
	const policy = "---\napiVersion: refit.dev/v1alpha1\nkind: RolloutPolicy\nmetadata: {name: cluster}\nspec: {maxConcurrent: 3}\n"
	files, err := manifest.LoadAll([]string{"-"}, strings.NewReader(sample+policy))
	if err != nil || len(files.Rollouts) != 1 || *files.Policy.Spec.MaxConcurrent != 3 {
		t.Fatalf("it reads %+v (%v)", files, err)
	}
	for text, want := range map[string]string{
		policy + policy: "<stdin>:7: a cluster has one RolloutPolicy, and there is another at <stdin>:2",
		strings.Replace(policy, "cluster", "mine", 1):                      "<stdin>:4: metadata.name: a cluster has one RolloutPolicy, and its name must be cluster",
		strings.Replace(policy, "maxConcurrent", "maxConcurent", 1):        "did you mean maxConcurrent?",
		strings.Replace(policy, "apiVersion: refit.dev/v1alpha1\n", "", 1): "apiVersion: is required",
	} {
		if _, err := manifest.LoadAll([]string{"-"}, strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("\n got: %v\nwant: %s", err, want)
		}
	}
}
