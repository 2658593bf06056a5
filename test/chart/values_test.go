//go:build providers

package chart

import (
	"os"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/yaml"
)

func TestBadValuesAreNamed(t *testing.T) {
	for values, want := range map[string]string{
		"{allowLocalComands: true}":                                                         "allowLocalComands",
		`{allowLocalCommands: "false"}`:                                                     "allowLocalCommands",
		"{agent: {enable: false}}":                                                          "enable",
		"{rbac: {providers: {gke: true}}}":                                                  "gke",
		"{rbac: {secrets: [{namespace: ops}]}}":                                             "name",
		`{rbac: {secrets: [{namespace: a, name: ""}]}}`:                                     "secrets/0/name",
		"{image: {repository: 'example.com/refit:1.0'}}":                                    "repository",
		"{controller: {maxUnavailable: 0}}":                                                 "maxUnavailable",
		"{fleetLock: {enabled: true}}":                                                      "fleetLock.allowFrom",
		"{fleetLock: {allowFrom: [10.0.0.1]}}":                                              "allowFrom",
		"{fleetLock: {enabled: true, allowFrom: [10.0.0.0/8], service: {nodePort: 30080}}}": "NodePort",
	} {
		if _, err := render(t, values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want an error about %s", values, err, want)
		}
	}
}

func controllerContainer(t *testing.T, manifest string) corev1.Container {
	t.Helper()
	return only[appsv1.Deployment](t, manifest, "Deployment", controller).Spec.Template.Spec.Containers[0]
}

func TestByDefaultTheControllerRunsNoScriptAndServesOnlyMetrics(t *testing.T) {
	manifest := mustRender(t, "{}")
	c := controllerContainer(t, manifest)
	if !slices.Equal(c.Args, []string{"controller", "--metrics-address=:8081"}) || len(c.Ports) != 1 || !*c.SecurityContext.ReadOnlyRootFilesystem {
		t.Errorf("the controller has the arguments %v, the ports %v and %v", c.Args, c.Ports, c.SecurityContext)
	}
	if services := objects[corev1.Service](t, manifest, "Service", ""); len(services) > 0 {
		t.Errorf("there are the Services %v", services)
	}
}

func TestTheControllerPrefersTheControlPlane(t *testing.T) {
	const role = "node-role.kubernetes.io/control-plane"
	pod := only[appsv1.Deployment](t, mustRender(t, "{}"), "Deployment", controller).Spec.Template.Spec
	if pod.Tolerations[0].Key != role || pod.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution[0].Preference.MatchExpressions[0].Key != role {
		t.Errorf("it has the tolerations %v and the affinity %v", pod.Tolerations, pod.Affinity)
	}
}

func TestTheAgentToleratesWhatItIsTold(t *testing.T) {
	for values, want := range map[string][]corev1.Toleration{"{}": {{Operator: corev1.TolerationOpExists}}, "{agent: {tolerations: []}}": nil} {
		if got := only[appsv1.DaemonSet](t, mustRender(t, values), "DaemonSet", "").Spec.Template.Spec.Tolerations; !slices.Equal(got, want) {
			t.Errorf("%s gave %v, want %v", values, got, want)
		}
	}
}

func TestTheAgentCanDialTheAPIServerDirectly(t *testing.T) {
	for values, want := range map[string][]corev1.EnvVar{
		"{}": nil,
		"{agent: {apiServer: {host: api.example.com}}}": {{Name: "KUBERNETES_SERVICE_HOST", Value: "api.example.com"}, {Name: "KUBERNETES_SERVICE_PORT", Value: "6443"}},
	} {
		// The first is NODE_NAME.
		if got := only[appsv1.DaemonSet](t, mustRender(t, values), "DaemonSet", "").Spec.Template.Spec.Containers[0].Env[1:]; !slices.Equal(got, want) {
			t.Errorf("%s gave %v, want %v", values, got, want)
		}
	}
}

func TestEveryValueArrives(t *testing.T) {
	manifest := mustRender(t, everyValue)
	c := controllerContainer(t, manifest)
	if want := []string{"controller", "--metrics-address=:8081", "--allow-local-commands", "--fleetlock-address=:8080", "--log-format=json", "--log-level=warn"}; !slices.Equal(c.Args, want) {
		t.Errorf("the arguments are %v, want %v", c.Args, want)
	}
	if got := only[appsv1.DaemonSet](t, manifest, "DaemonSet", "").Spec.Template.Spec.Containers[0].Args; !slices.Equal(got, []string{"agent", "--log-format=json", "--log-level=warn"}) {
		t.Errorf("the agent's arguments are %v", got)
	}
	if !strings.HasPrefix(c.Image, "example.com:5000/refit@sha256:") {
		t.Errorf("the image is %s, want the digest's", c.Image)
	}
	service := only[corev1.Service](t, manifest, "Service", "").Spec
	if service.Ports[0].NodePort != 30080 || service.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyLocal {
		t.Errorf("the Service is %v, want the node port 30080 and the callers' own addresses", service)
	}
	rules := only[networkingv1.NetworkPolicy](t, manifest, "NetworkPolicy", "").Spec.Ingress
	if len(rules) != 2 || len(rules[1].Ports) != 1 || rules[1].Ports[0].Port.IntVal != 8081 || len(rules[0].From) != 1 || rules[0].From[0].IPBlock.CIDR != "192.0.2.0/24" {
		t.Errorf("the policy lets in %v, want only 192.0.2.0/24 and the metrics", rules)
	}
}

func TestEveryValueIsOnItsPage(t *testing.T) {
	page, err := os.ReadFile("../../docs/install.md")
	must(t, err)
	text, err := os.ReadFile(chartDir + "/values.yaml")
	must(t, err)
	var values map[string]any
	must(t, yaml.Unmarshal(text, &values))
	var check func(prefix string, values map[string]any)
	check = func(prefix string, values map[string]any) {
		for key, value := range values {
			if strings.Contains(string(page), "`"+prefix+key+"`") {
				continue
			}
			if fields, _ := value.(map[string]any); len(fields) > 0 {
				check(prefix+key+".", fields)
			} else {
				t.Errorf("the page lacks %s%s", prefix, key)
			}
		}
	}
	check("", values)
}

const everyValue = `
image: {repository: "example.com:5000/refit", tag: old, digest: "sha256:0000000000000000000000000000000000000000000000000000000000000000"}
imagePullSecrets: [{name: registry}]
allowLocalCommands: true
log: {format: json, level: warn}
controller:
  replicas: 3
  maxUnavailable: 1
  runAsUser: 1000660000
  nodeSelector: {pool: system}
  tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
  affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: a, operator: Exists}]}}]}}
  priorityClassName: system-cluster-critical
  podAnnotations: {a: "1"}
  podLabels: {a: "1"}
  serviceAccountAnnotations: {a: "1"}
  env: [{name: AWS_REGION, value: eu-west-1}]
  volumes: [{name: keys, secret: {secretName: keys}}]
  volumeMounts: [{name: keys, mountPath: /keys}]
agent: {nodeSelector: {pool: workers}, env: [{name: HTTPS_PROXY, value: "http://proxy.invalid"}]}
rbac:
  forceDelete: true
  makeBeforeBreak: true
  providers: {command: true, awsAutoScaling: true, karpenter: true, clusterAPI: [default]}
  machineHealthChecks: true
  secrets: [{namespace: default, name: key}]
  configMaps: [{namespace: default, name: versions}]
  webhooks: [policies]
  jobs: [{namespace: default, cronJobs: [backup]}]
  metrics: true
fleetLock: {enabled: true, allowFrom: [192.0.2.0/24], service: {type: NodePort, nodePort: 30080, clusterIP: 10.96.0.80}}
`
