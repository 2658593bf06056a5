package sweep

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"

	api "refit.dev/refit/api/v1alpha1"
)

// kindOfWrite names a write by its pool and by the state that it has stored. It is "" for one that stores none.
func kindOfWrite(request *http.Request, stored []byte) string {
	path := strings.Split(request.URL.Path, "/")
	pool := func(name string) string { return strings.Split(name, "-")[0] }
	switch last := len(path) - 1; {
	case path[last] == "eviction":
		return pool(path[last-1]) + " eviction"
	case path[last-1] == "nodes" && request.Method == http.MethodDelete:
		return pool(path[last]) + " node deleted"
	case path[last-1] == "nodes":
		var node corev1.Node
		var claim api.Claim
		_, _, _ = scheme.Codecs.UniversalDeserializer().Decode(stored, nil, &node)
		if json.Unmarshal([]byte(node.Annotations[api.AnnotationClaim]), &claim) == nil {
			return fmt.Sprintf("%s claim %s%s, applied %t", pool(node.Name), claim.Phase, claim.Purpose, claim.Applied != nil)
		}
		steered := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == api.TaintOutdated })
		return fmt.Sprintf("%s node %s, cordoned %t, steered %t, arriving %t", pool(node.Name), node.Labels[api.LabelState], node.Spec.Unschedulable, steered, node.Annotations[api.AnnotationArrival] != "")
	case slices.Contains(path, "nodereports"):
		var report api.NodeReport
		_ = json.Unmarshal(stored, &report)
		var orders []string
		for _, o := range report.Spec.Orders {
			orders = append(orders, fmt.Sprintf("%s, resumed %t", o.Step, o.Resume))
		}
		slices.Sort(orders)
		return fmt.Sprintf("%s orders %q", pool(report.Name), slices.Compact(orders))
	case slices.Contains(path, "nodeupgrades"):
		var u api.NodeUpgrade
		_ = json.Unmarshal(stored, &u)
		kind := fmt.Sprintf("%s record %s", u.Spec.Rollout, u.Status.Phase)
		if r := u.Status.Replacement; r != nil {
			for _, o := range r.Orders {
				kind += ", order " + string(o.State)
			}
			kind += fmt.Sprintf(", removal %q, finalizers %d", r.Removal, len(u.Finalizers))
		}
		return kind
	case slices.Contains(path, "noderollouts"):
		var r api.NodeRollout
		_ = json.Unmarshal(stored, &r)
		return fmt.Sprintf("%s rollout %s, finalizers %d", r.Name, r.Status.Phase, len(r.Finalizers))
	}
	return ""
}
