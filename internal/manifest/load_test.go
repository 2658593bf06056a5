package manifest_test

import (
	"bytes"
	_ "embed"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/manifest"
)

//go:embed testdata/rollout.yaml
var sample string

const (
	selector  = "  nodeSelector:\n    matchLabels:\n      pool: workers\n"
	configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: other}\ndata: {a: 1.10}\n"
)

func sampleRollout() *api.NodeRollout {
	return &api.NodeRollout{
		TypeMeta:   metav1.TypeMeta{APIVersion: "refit.dev/v1alpha1", Kind: "NodeRollout"},
		ObjectMeta: metav1.ObjectMeta{Name: "workers"},
		Spec: api.NodeRolloutSpec{
			NodeSelector:   metav1.LabelSelector{MatchLabels: map[string]string{"pool": "workers"}},
			Target:         api.Target{Versions: api.Versions{Version: "1877.10"}},
			MaxUnavailable: new(intstr.FromString("10%")),
			InPlace: &api.InPlace{
				Transport: api.TransportLocal,
				Steps:     api.Steps{Version: "./version.sh", Apply: "./switch.sh\n./reboot.sh\n"},
			},
			Drain:       api.Drain{Timeout: &metav1.Duration{Duration: 30 * time.Minute}, OnTimeout: api.TimeoutSkip},
			MaxFailures: new(int32(2)),
			Paused:      true,
		},
	}
}

func load(text string) ([]manifest.Rollout, error) {
	return manifest.Load([]string{"-"}, strings.NewReader(text))
}

func loadOne(t *testing.T, text string) manifest.Rollout {
	t.Helper()
	rollouts, err := load(text)
	if err != nil || len(rollouts) != 1 {
		t.Fatalf("got %d rollouts and the error %v", len(rollouts), err)
	}
	return rollouts[0]
}

// edit returns the sample with the first occurrence of a text replaced.
func edit(old, replacement string) string {
	if !strings.Contains(sample, old) {
		panic("the sample lacks " + old)
	}
	return strings.Replace(sample, old, replacement, 1)
}

func asJSON(t *testing.T, value any) string {
	t.Helper()
	data, err := json.MarshalIndent(value, "", "\t")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func asUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func asItem(document string) string {
	return "- " + strings.ReplaceAll(strings.TrimSpace(document), "\n", "\n  ") + "\n"
}

func TestFormsOfOneRollout(t *testing.T) {
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	inJSON := asJSON(t, sampleRollout())
	for name, text := range map[string]string{
		"plain":              sample,
		"CRLF":               crlf,
		"CR":                 strings.ReplaceAll(sample, "\n", "\r"),
		"BOM":                "\ufeff" + sample,
		"BOM in the middle":  configMap + "---\n\ufeff" + sample,
		"UTF-16 LE":          asUTF16(binary.LittleEndian, "\ufeff# größe 🚀\r\n"+crlf),
		"UTF-16 BE":          asUTF16(binary.BigEndian, "\ufeff"+sample),
		"UTF-16 without BOM": asUTF16(binary.LittleEndian, sample),
		"Helm output":        "---\n# Source: a.yaml\n---\n" + configMap + "---\n{}\n---\n" + sample + "...\n---\n",
		"List":               "apiVersion: v1\nkind: List\nitems:\n" + asItem(configMap) + asItem(sample),
		"NodeRolloutList":    "apiVersion: refit.dev/v1alpha1\nkind: NodeRolloutList\nitems:\n" + asItem(sample),
		"beside history":     sample + "---\napiVersion: refit.dev/v1alpha1\nkind: NodeUpgrade\n",
		"another Rollout":    sample + "---\napiVersion: argoproj.io/v1alpha1\nkind: Rollout\n",
		"JSON":               inJSON,
		"JSON array":         "[" + inJSON + "]",
		"JSON stream":        `{"apiVersion": "v1", "kind": "Secret", "a": "\ud83d\ude80\/"}` + inJSON,
		"JSON with CRLF":     strings.ReplaceAll(inJSON, `\n`, `\r\n`),
		"JSON among YAML":    inJSON + "\n---\n" + configMap,
		"alias":              strings.Replace(edit("name: workers", "name: &n workers"), "pool: workers", "pool: *n", 1),
		"merge":              edit("    timeout: 30m\n", "    <<: [{timeout: 30m, onTimeout: Fail}, {timeout: 1m}]\n"),
		"string tag":         edit(`"1877.10"`, "!!str 1877.10"),
		"YAML 1.1 boolean":   edit("paused: true", "paused: yes"),
		"blank section":      sample + "  verify:\n    # minReady: 1m\n",
		"Kustomize":          edit("metadata:\n", "metadata:\n  namespace: default\n  creationTimestamp: null\n  labels:\n"),
		"kubectl get": edit("metadata:\n", `metadata:
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: "{}"
    refit.dev/aborted: 5f2c
  creationTimestamp: "2027-01-01T00:00:00Z"
  finalizers: [refit.dev/cleanup]
  generation: 3
  managedFields: [{manager: kubectl}]
  resourceVersion: "77"
  uid: 0b5e
`) + "status: {phase: Complete, ofALaterVersion: 1}\n",
	} {
		t.Run(name, func(t *testing.T) {
			if got := loadOne(t, text); !equality.Semantic.DeepEqual(got.NodeRollout, sampleRollout()) {
				t.Errorf("got %s", asJSON(t, got.NodeRollout))
			}
		})
	}
}

func TestValues(t *testing.T) {
	tests := []struct {
		name, text string
		change     func(*api.NodeRollout)
	}{
		{"all nodes", edit(selector, "  nodeSelector: {}\n"), func(r *api.NodeRollout) { r.Spec.NodeSelector.MatchLabels = nil }},
		{"number of nodes", edit("10%", "3"), func(r *api.NodeRollout) { r.Spec.MaxUnavailable = new(intstr.FromInt32(3)) }},
		{"date as version", edit(`"1877.10"`, "2027-01-05"), func(r *api.NodeRollout) { r.Spec.Target.Version = "2027-01-05" }},
		{"two dots", edit(`"1877.10"`, "1877.10.0"), func(r *api.NodeRollout) { r.Spec.Target.Version = "1877.10.0" }},
		{"off", edit("paused: true", "paused: off"), func(r *api.NodeRollout) { r.Spec.Paused = false }},
		{"quoted label", edit("pool: workers", `pool: "no"`), func(r *api.NodeRollout) { r.Spec.NodeSelector.MatchLabels["pool"] = "no" }},
		{"pause written by hand", edit("metadata:\n", "metadata:\n  annotations: {refit.dev/paused: x}\n"), func(r *api.NodeRollout) {
			r.Annotations = map[string]string{api.AnnotationPaused: "x"}
		}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			want := sampleRollout()
			tt.change(want)
			if got := loadOne(t, tt.text); !equality.Semantic.DeepEqual(got.NodeRollout, want) {
				t.Errorf("got %s", asJSON(t, got.NodeRollout))
			}
		})
	}
}

func TestAt(t *testing.T) {
	inYAML := loadOne(t, "# first\n"+sample)
	inJSON := loadOne(t, asJSON(t, sampleRollout()))
	for _, tt := range []struct{ got, want string }{
		{inYAML.At(), "<stdin>:2"},
		{inYAML.At("status"), "<stdin>:2"},
		{inYAML.At("spec", "nodeSelector"), "<stdin>:7"},
		{inYAML.At("spec", "nodeSelector", "matchLabels", "pool"), "<stdin>:9"},
		{inYAML.At("spec", "inPlace", "steps", "stage"), "<stdin>:15"},
		{inJSON.At("spec", "nodeSelector"), "<stdin>:8"},
		{manifest.Rollout{File: "a.yaml"}.At("spec"), "a.yaml"},
	} {
		if tt.got != tt.want {
			t.Errorf("At = %s, want %s", tt.got, tt.want)
		}
	}
}

func TestFilesAndFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"pools/b.YML":          edit("name: workers", "name: b"),
		"pools/a.yaml":         edit("name: workers", "name: a"),
		"pools/c.json":         asJSON(t, sampleRollout()),
		"pools/values.yaml":    "replicas: 3\n",
		"pools/README.md":      "\t:",
		"pools/.#a.yaml":       "\t:",
		"pools/old.yaml/a.yml": "\t:",
		"extra.txt":            edit("name: workers", "name: d"),
	} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	rollouts, err := manifest.Load([]string{"extra.txt", "pools", "-"}, strings.NewReader(edit("name: workers", "name: e")))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, r := range rollouts {
		got = append(got, r.Name+" in "+filepath.ToSlash(r.File))
	}
	want := []string{"d in extra.txt", "a in pools/a.yaml", "b in pools/b.YML", "workers in pools/c.json", "e in -"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	if _, err := manifest.Load([]string{"gone.yaml"}, nil); !errors.Is(err, fs.ErrNotExist) || strings.Count(err.Error(), "gone.yaml") != 1 {
		t.Errorf("a missing file gives %v", err)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte(asUTF16(binary.LittleEndian, sample)))
	f.Add([]byte(`{"apiVersion":"v1","kind":"List","items":[{"apiVersion":"refit.dev/v1alpha1","kind":"NodeRollout","spec":null}]}`))
	for _, tt := range slices.Concat(syntaxFaults, documentFaults, shapeFaults, valueFaults, selectorFaults) {
		if len(tt.text) < 4<<10 {
			f.Add([]byte(tt.text))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		rollouts, err := manifest.Load([]string{"-"}, bytes.NewReader(data))
		if err != nil {
			if text := err.Error(); !strings.HasPrefix(text, "<stdin>:") || strings.ContainsAny(text, "\r\n\x1b") {
				t.Fatalf("error = %q", text)
			}
			return
		}
		for _, r := range rollouts {
			if again := loadOne(t, asJSON(t, r.NodeRollout)); !equality.Semantic.DeepEqual(again.NodeRollout, r.NodeRollout) {
				t.Fatalf("%+v reads back as %+v", r.NodeRollout, again.NodeRollout)
			}
		}
	})
}
