package dump

import (
	"bytes"
	"errors"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/apiuse"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/manifest"
)

var testHeader = Header{
	Taken: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), ServerVersion: "v1.34.3", Kinds: []string{"Node", "Lease"},
	APIs: apiuse.Report{Scanned: true, Uses: []apiuse.Use{{APIVersion: "batch/v1beta1", Kind: "CronJob", Removed: 25}}},
}

func snapshot(t testing.TB, asJSON bool, objects []runtime.Object) string {
	t.Helper()
	var out bytes.Buffer
	w := NewWriter(&out, asJSON, testHeader)
	for _, o := range objects {
		if err := w.Write(o); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func testdata(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestSnapshotLeavesOutSecrets(t *testing.T) {
	source := testdata(t, "cluster.yaml")
	objects := mustRead(t, source)
	for _, asJSON := range []bool{false, true} {
		text := snapshot(t, asJSON, objects)
		for line := range strings.Lines(text) {
			if strings.Contains(line, "SECRET") {
				t.Errorf("leaks %s", line)
			}
		}
		for _, want := range []string{
			"example.com/token", "f:rack", "example.com/web:1.10", "terminationGracePeriodSeconds", "/run/containerd", "mountPath",
			"CrashLoopBackOff", "ContainersNotReady", "disk.example.com", `"https://guard.example.com:8443"`, "object.metadata.name", "skip-remediation",
		} {
			if !strings.Contains(text, want) {
				t.Errorf("lacks %s", want)
			}
		}
		back, contents, err := readText(text, streaming())
		if err != nil || summary(back) != summary(objects) || !reflect.DeepEqual(contents.Header, &testHeader) || !contents.Kinds["Lease"] {
			t.Errorf("read back %q, %+v, %v", summary(back), contents, err)
		}
	}
	if !reflect.DeepEqual(objects, mustRead(t, source)) {
		t.Error("Write changed its argument")
	}
}

func TestSnapshotKeepsWhatFleetReads(t *testing.T) {
	model := func(o runtime.Object) any {
		switch o := o.(type) {
		case *corev1.Pod:
			return fleet.NewPod(o)
		case *corev1.PersistentVolume:
			return fleet.NewVolume(o)
		case *policyv1.PodDisruptionBudget:
			return fleet.NewBudget(o)
		case *appsv1.StatefulSet:
			return fleet.NewController(o, o.Spec.Replicas, &o.Spec.Template)
		case *corev1.Node:
			n := fleet.NewNode(o.DeepCopy())
			// These are left out on purpose.
			n.Annotations["example.com/token"], n.Annotations[api.AnnotationClaim] = "", ""
			n.Claim.Cause.Message, n.Claim.Applied.Output = "", ""
			return n
		}
		return nil
	}
	before := mustRead(t, testdata(t, "cluster.yaml"))
	for i, after := range mustRead(t, snapshot(t, false, before)) {
		if got, want := model(after), model(before[i]); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestRedactedRolloutIsValid(t *testing.T) {
	objects := slices.DeleteFunc(mustRead(t, testdata(t, "cluster.yaml")), func(o runtime.Object) bool {
		_, rollout := o.(*api.NodeRollout)
		return !rollout
	})
	document := strings.Split(snapshot(t, false, objects), "---\n")[1]
	rollouts, err := manifest.Load([]string{"-"}, strings.NewReader(document))
	if err != nil {
		t.Fatal(err)
	}
	spec := rollouts[0].Spec
	if want := (api.Steps{Version: placeholderScript, Apply: placeholderScript}); spec.InPlace.Steps != want || spec.Target.Version != "1877.10" {
		t.Errorf("got %+v and %+v", spec.InPlace.Steps, spec.Target)
	}
}

func TestARedactedRolloutRunsAsBefore(t *testing.T) {
	for _, spec := range []api.NodeRolloutSpec{
		{Target: api.Target{Config: "SECRET"}, InPlace: &api.InPlace{Recipe: "containerd"}},
		{
			Target:  api.Target{Versions: api.Versions{KubeletVersion: "v1.34.3"}},
			InPlace: &api.InPlace{Recipe: "kubeadm", Settings: map[string]api.Setting{"source": "apt", "mirror": "https://SECRET@example.com"}},
		},
	} {
		r := &api.NodeRollout{Spec: spec}
		before := fleet.NewRollout(r.DeepCopy())
		// A snapshot can be made of a snapshot.
		redactRollout(r)
		redactRollout(r)
		if after := fleet.NewRollout(r); after.Fault != "" || after.Revision != before.Revision || after.Want != before.Want {
			t.Errorf("%s has the fault %q and wants %+v, not %+v", spec.InPlace.Recipe, after.Fault, after.Want, before.Want)
		}
		if strings.Contains(r.Spec.Target.Config+string(r.Spec.InPlace.Settings["mirror"]), "SECRET") {
			t.Errorf("%s keeps its secret", spec.InPlace.Recipe)
		}
	}
}

func TestUnreadableClaimStaysSo(t *testing.T) {
	for claim, want := range map[string]string{"SECRET": placeholder, `{"format":2,"node":"SECRET"}`: `{"format":2}`} {
		if got := redactClaim(claim); got != want {
			t.Errorf("%s: got %s, want %s", claim, got, want)
		}
	}
}

func TestEveryOwnFieldIsClassified(t *testing.T) {
	var check func(owner reflect.Type)
	check = func(owner reflect.Type) {
		for f := range owner.Fields() {
			inner := f.Type
			for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, inner.Kind()) {
				inner = inner.Elem()
			}
			name := owner.Name() + "." + f.Name
			switch _, replaced := replacedFields[name]; {
			case slices.Contains(keptTypes, inner):
			case inner.Kind() == reflect.Struct:
				check(inner)
			case slices.Contains([]reflect.Kind{reflect.String, reflect.Uint8, reflect.Interface}, inner.Kind()) && replaced == isKeptField(owner, f.Name):
				t.Errorf("%s must be in either replacedFields or keptFields", name)
			}
		}
	}
	for _, part := range []any{api.NodeRolloutSpec{}, api.NodeRolloutStatus{}, api.NodeUpgradeSpec{}, api.NodeUpgradeStatus{}, api.RolloutPolicySpec{}, api.Claim{}} {
		check(reflect.TypeOf(part))
	}
}

func TestUnclassifiedFieldIsReplaced(t *testing.T) {
	type future struct {
		Settings     map[string]string
		Token, Unset string
	}
	got := future{Settings: map[string]string{"a": "SECRET"}, Token: "SECRET"}
	redactOwn(&got)
	if want := (future{Settings: map[string]string{"a": placeholder}, Token: placeholder}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestEveryKnownKindComesBack(t *testing.T) {
	for meta, k := range knownKinds {
		if meta.Kind == kindSecret {
			continue
		}
		o := reflect.New(k.goType).Interface().(object)
		o.SetName("a")
		o.SetNamespace("b")
		back := mustRead(t, snapshot(t, false, []runtime.Object{o}))[0]
		if o.GetObjectKind().SetGroupVersionKind(meta.GroupVersionKind()); !equality.Semantic.DeepEqual(back, o) {
			t.Errorf("got %+v, want %+v", back, o)
		}
	}
}

func TestWriterRefuses(t *testing.T) {
	partial := func(kind string) runtime.Object {
		return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind}}
	}
	for _, o := range []runtime.Object{&corev1.Secret{Type: helmRelease}, &corev1.ConfigMap{}, partial("Secret"), partial("Pod"), partial(""), nil} {
		if NewWriter(io.Discard, false, Header{}).Write(o) == nil {
			t.Errorf("wrote %#v", o)
		}
	}
	r, w := io.Pipe()
	if err := errors.Join(r.Close(), NewWriter(w, true, Header{}).Close()); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

// Never rewrite the file: it stands for the snapshots that users have kept.
func TestFormat1StillOpens(t *testing.T) {
	objects, contents, err := readText(testdata(t, "snapshot-format1.yaml"), defaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	const want = "Node node-1, Pod default/web-0, PodDisruptionBudget default/web, NodeRollout workers"
	if summary(objects) != want || !reflect.DeepEqual(contents.Header, &testHeader) || contents.ServerVersion != "v1.34.3" {
		t.Fatalf("got %q, %+v", summary(objects), contents.Header)
	}
	if got := objects[0].(*corev1.Node).Labels["version"]; got != "1877.10" {
		t.Errorf("got the version %s", got)
	}
}
