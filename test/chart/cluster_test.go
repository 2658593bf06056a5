//go:build providers

package chart

import (
	"os/exec"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"refit.dev/refit/api/crds"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/test/kubebin"
	"refit.dev/refit/test/sandbox"
)

const rollouts = "noderollouts.refit.dev"

type cluster struct {
	*sandbox.Cluster
	crds apiextensions.CustomResourceDefinitionInterface
}

func start(t *testing.T) cluster {
	c := sandbox.New(t, sandbox.Options{NoControllerManager: true, NoScheduler: true})
	return cluster{c, apiextensions.NewForConfigOrDie(c.Config).CustomResourceDefinitions()}
}

func (c cluster) install(t *testing.T, flags ...string) error {
	t.Helper()
	_, err := helm(t, c.Env(sandbox.Admin), append([]string{"upgrade", "--install", "refit", chartDir, "--create-namespace"}, flags...)...)
	return err
}

// changeCRD plays another release of Refit.
func (c cluster) changeCRD(t *testing.T, schema string) {
	t.Helper()
	patch := `{"metadata":{"annotations":{"refit.dev/schema":"` + schema + `"}},"spec":{"names":{"categories":["another"]}}}`
	_, err := c.crds.Patch(t.Context(), rollouts, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: kube.FieldManager})
	must(t, err)
}

func (c cluster) wantCRDs(t *testing.T) {
	t.Helper()
	for _, want := range crds.All() {
		got, err := c.crds.Get(t.Context(), want.Name, metav1.GetOptions{})
		must(t, err)
		apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(want)
		if got.DeletionTimestamp != nil || !equality.Semantic.DeepEqual(got.Spec, want.Spec) {
			t.Errorf("the CRD %s is being deleted, or is not the one in api/crds", want.Name)
		}
	}
}

// wantController checks the roles' bindings, which a comparison of rules does not.
func (c cluster) wantController(t *testing.T) {
	t.Helper()
	config := c.ConfigFor(sandbox.Admin)
	config.Impersonate.UserName = "system:serviceaccount:" + namespace + ":" + controller
	client, err := kube.New(config)
	must(t, err)
	must(t, client.Require(t.Context(), append(kube.EnginePermissions(), kube.EventPermission())))
	must(t, client.Install(t.Context()))
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want an error with %q", err, want)
	}
}

func TestTheChartTakesOverTheCRDsOfApply(t *testing.T) {
	t.Parallel()
	c := start(t)
	client, err := kube.New(c.ConfigFor(sandbox.Refit))
	must(t, err)
	must(t, client.Install(t.Context()))
	c.changeCRD(t, "0")

	wantError(t, c.install(t), "invalid ownership metadata")
	must(t, c.install(t, "--take-ownership", "--force-conflicts"))
	c.wantCRDs(t)
	c.wantController(t)
	must(t, c.install(t, valuesFlag(t, everyValue)))

	c.changeCRD(t, "1000")
	wantError(t, c.install(t, "--force-conflicts"), "newer than this chart's")
	must(t, c.install(t, "--set=crds.install=false"))
	crd, err := c.crds.Get(t.Context(), rollouts, metav1.GetOptions{})
	must(t, err)
	if crd.DeletionTimestamp != nil || crd.Annotations["refit.dev/schema"] != "1000" {
		t.Errorf("the newer CRD was not left alone: %v", crd.ObjectMeta)
	}
}

func TestThePlainManifest(t *testing.T) {
	t.Parallel()
	c := start(t)
	kubectl, err := kubebin.Find(t.Context(), "kubectl")
	must(t, err)
	cmd := exec.CommandContext(t.Context(), kubectl, "apply", "--server-side", "--force-conflicts", "-f", "../../deploy/refit.yaml")
	cmd.Env = c.Env(sandbox.Admin)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("kubectl: %v\n%s", err, out)
	}
	c.wantCRDs(t)
	c.wantController(t)
}

func TestTheControllerMeetsTheRestrictedLevel(t *testing.T) {
	t.Parallel()
	c := start(t)
	_, err := c.Client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}},
	}, metav1.CreateOptions{})
	must(t, err)
	for _, values := range []string{"{}", "{controller: {runAsUser: null}}", everyValue} {
		template := only[appsv1.Deployment](t, mustRender(t, values), "Deployment", controller).Spec.Template
		template.GenerateName = controller
		_, err = c.Client.CoreV1().Pods(namespace).Create(t.Context(), &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, metav1.CreateOptions{})
		must(t, err)
	}
}
