package sandbox_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"refit.dev/refit/test/kubebin"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestControlPlane(t *testing.T) {
	t.Parallel()
	c := sandbox.New(t, sandbox.Options{})

	t.Run("a child process acts as its user", func(t *testing.T) {
		kubectl, err := kubebin.Find(t.Context(), "kubectl")
		must(t, err)
		cmd := exec.CommandContext(t.Context(), kubectl, "auth", "whoami", "-o=jsonpath={.status.userInfo.username}")
		cmd.Env = c.Env(sandbox.Refit)
		if out, err := cmd.CombinedOutput(); err != nil || string(out) != "refit" {
			t.Errorf("kubectl auth whoami = %q, %v", out, err)
		}
	})

	t.Run("the limited user has no rights", func(t *testing.T) {
		client, err := kubernetes.NewForConfig(c.ConfigFor(sandbox.Limited))
		must(t, err)
		if _, err := client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
			t.Errorf("list nodes: %v, want Forbidden", err)
		}
	})

	t.Run("data outlives the API server", func(t *testing.T) {
		maps := c.Client.CoreV1().ConfigMaps("default")
		_, err := maps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "kept"}}, metav1.CreateOptions{})
		must(t, err)
		must(t, c.StopAPIServer())
		if _, err := maps.Get(t.Context(), "kept", metav1.GetOptions{}); err == nil {
			t.Error("a stopped API server answered")
		}
		must(t, c.StartAPIServer(t.Context()))
		_, err = maps.Get(t.Context(), "kept", metav1.GetOptions{})
		must(t, err)
	})

	must(t, c.Stop())
	if _, err := os.Stat(c.Dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after Stop, stat %s: %v", c.Dir, err)
	}
}

func TestFailedStartShowsTheLog(t *testing.T) {
	t.Parallel()
	_, err := sandbox.Start(t.Context(), sandbox.Options{APIServerFlags: []string{"--no-such-flag"}})
	if err == nil || !strings.Contains(err.Error(), "unknown flag: --no-such-flag") {
		t.Errorf("Start: %v, want the API server's complaint", err)
	}
}

func TestWithoutControllerManager(t *testing.T) {
	t.Parallel()
	c := sandbox.New(t, sandbox.Options{NoControllerManager: true})
	_, err := c.AddNodes(t.Context(), sandbox.NodeSpec{Name: "only"})
	must(t, err)
	must(t, workload.Run(t.Context(), c, workload.App{Name: "bare"}.Pod()))
	if logs := c.Logs(); strings.Contains(logs, "--- kube-controller-manager") {
		t.Errorf("the controller manager ran:\n%s", logs)
	}
}
