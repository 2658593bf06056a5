package fleet

import (
	"strconv"
	"time"

	api "refit.dev/refit/api/v1alpha1"
)

// AttemptID is the stem of the IDs of all of an attempt's requests.
func AttemptID(spec api.NodeUpgradeSpec) string {
	return Digest(string(spec.RolloutUID), string(spec.NodeUID), strconv.Itoa(int(spec.Attempt)))
}

// RequestID names one act of an attempt. The number of an attempt comes again if records are deleted, and a host would
// answer its ID with the earlier result. So the ID also has an occasion: something stored before the act, which does not come again.
func RequestID(spec api.NodeUpgradeSpec, act, occasion string) string {
	return AttemptID(spec) + "-" + act + "-" + Digest(occasion)[:8]
}

// Occasion is a stored time as one of RequestID.
func Occasion(at time.Time) string { return strconv.FormatInt(at.UnixMicro(), 10) }
