package kube

import (
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
)

func TestALeaseSaysWhichRolloutsItsHolderOmits(t *testing.T) {
	earlier := (&Holder{Identity: "earlier", Rollouts: []string{"a"}}).scoped(&coordinationv1.Lease{})
	if got := scopeOf(earlier, "of an older release"); got != nil {
		t.Errorf("a successor has inherited %q", got)
	}
	for what, c := range map[string]struct {
		rollouts []string
		omits    bool
	}{
		"listed": {[]string{"a", "b"}, false}, "not listed": {[]string{"a"}, true}, "cleanup": {[]string{}, true},
		"the controller": {nil, false}, "too many": {make([]string, maxScope+1), false},
	} {
		lease := (&Holder{Identity: "me", Rollouts: c.rollouts}).scoped(earlier)
		if read := (Holder{Rollouts: scopeOf(lease, "me")}); read.Omits("b") != c.omits {
			t.Errorf("%s: the annotations are %q", what, lease.Annotations)
		}
	}
}
