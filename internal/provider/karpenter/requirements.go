package karpenter

import (
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// requirement is a condition on one label of a machine. It has no minValues:
// that is for Karpenter's scheduler, and a choice of one instance type would break it.
type requirement struct {
	Key      string   `json:"key"`
	Operator string   `json:"operator"`
	Values   []string `json:"values,omitempty"`
}

type requirements []requirement

func exactly(key, value string) requirement {
	return requirement{Key: key, Operator: "In", Values: []string{value}}
}

func (r requirement) allows(value string, present bool) bool {
	switch r.Operator {
	case "In":
		return present && slices.Contains(r.Values, value)
	case "NotIn":
		return !present || !slices.Contains(r.Values, value)
	case "Exists":
		return present
	case "DoesNotExist":
		return !present
	}
	number, err := strconv.Atoi(value)
	least, most, ok := r.bounds()
	return err == nil && ok && least <= number && number <= most
}

func (r requirement) bounds() (least, most int, ok bool) {
	if len(r.Values) != 1 {
		return 0, 0, false
	}
	bound, err := strconv.Atoi(r.Values[0])
	switch r.Operator {
	case "Gt":
		return bound + 1, math.MaxInt, err == nil
	case "Gte":
		return bound, math.MaxInt, err == nil
	case "Lt":
		return 0, bound - 1, err == nil
	case "Lte":
		return 0, bound, err == nil
	}
	return 0, 0, false
}

func (rs requirements) allow(key, value string, present bool) bool {
	return !slices.ContainsFunc(rs, func(r requirement) bool { return r.Key == key && !r.allows(value, present) })
}

// broken reports whether the labels fail a requirement on one of the keys that matter.
func (rs requirements) broken(labels map[string]string, matters func(key string) bool) bool {
	return slices.ContainsFunc(rs, func(r requirement) bool {
		value, present := labels[r.Key]
		return matters(r.Key) && !r.allows(value, present)
	})
}

// pin replaces all requirements on a key.
func (rs requirements) pin(key, value string) requirements {
	return append(slices.DeleteFunc(slices.Clone(rs), func(r requirement) bool { return r.Key == key }), exactly(key, value))
}

// choose finds a value for a label that the cloud does not set: the old machine's if it
// will do. It finds none if the label may be left out, or if nothing will do.
func (rs requirements) choose(key string, old map[string]string) (string, bool) {
	if value, present := old[key]; rs.allow(key, value, present) {
		return value, present
	}
	var candidates []string
	for _, r := range rs {
		if least, _, bounded := r.bounds(); r.Key == key && bounded {
			candidates = append(candidates, strconv.Itoa(least))
		} else if r.Key == key && r.Operator == "In" {
			candidates = append(candidates, r.Values...)
		}
	}
	// Where any value will do, Karpenter also makes up a number.
	for _, value := range append(candidates, "0", "1") {
		if rs.allow(key, value, true) {
			return value, true
		}
	}
	return "", false
}

// currentKey translates the old names of labels, which Karpenter accepts.
func currentKey(key string) string {
	switch key {
	case corev1.LabelFailureDomainBetaZone:
		return corev1.LabelTopologyZone
	case corev1.LabelFailureDomainBetaRegion:
		return corev1.LabelTopologyRegion
	case corev1.LabelInstanceType:
		return corev1.LabelInstanceTypeStable
	case "beta." + corev1.LabelArchStable, "beta." + corev1.LabelOSStable:
		return strings.TrimPrefix(key, "beta.")
	}
	return key
}

// isPlace reports whether a label says where a machine is, as topology.k8s.aws/zone-id does.
func isPlace(key string) bool {
	domain, _, prefixed := strings.Cut(key, "/")
	return prefixed && (domain == "topology.kubernetes.io" || strings.HasPrefix(domain, "topology.k8s."))
}

// isModel reports whether a label follows from the instance type. A cloud names its own after its node class's API group.
func (t template) isModel(key string) bool {
	switch key {
	case corev1.LabelInstanceTypeStable, corev1.LabelArchStable, corev1.LabelOSStable, corev1.LabelWindowsBuild:
		return true
	}
	return strings.HasPrefix(key, t.classGroup()+"/")
}

// setByCloud reports whether a label's value is known only after the launch.
func (t template) setByCloud(key string) bool {
	return key == labelCapacityType || isPlace(key) || t.isModel(key)
}
