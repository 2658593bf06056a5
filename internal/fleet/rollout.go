package fleet

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/window"
)

// Rollout is a NodeRollout with its defaults resolved. They live here and not
// in the schema, so that the stored spec stays equal to the user's file.
type Rollout struct {
	*api.NodeRollout
	// Revision identifies a round: the target and the provider's template. TargetRevision is of the target alone.
	Revision, TargetRevision string
	// Target is the spec's, with the version that it follows. Want is what that asks of a node's facts.
	Target api.Target
	Want   api.Facts
	// SelectorError says why the selector cannot be used. It then selects nothing.
	SelectorError string
	// Fault says what else in the spec cannot be used. No node starts then.
	Fault   string
	Windows []window.Weekly

	Strategy api.Strategy
	InPlace  api.InPlace
	Replace  api.Replace
	Drain    api.Drain

	RestartTimeout, DrainTimeout, VerifyTimeout time.Duration
	MinReady, LoadBalancerDelay, JoinTimeout    time.Duration
	MaxFailures                                 int

	// settings are those of the steps, as variables.
	settings               []string
	readingTag, stagingTag string
	revisionLabel          string
	selector               labels.Selector
	// held and staged are the selectors of its holds and stages.
	held, staged []labels.Selector
}

// NewRollout resolves a rollout's defaults.
func NewRollout(r *api.NodeRollout) *Rollout {
	spec := r.Spec
	out := &Rollout{
		NodeRollout:       r,
		Target:            followed(r),
		Strategy:          cmp.Or(spec.Strategy, api.StrategyInPlace),
		Drain:             spec.Drain,
		DrainTimeout:      OrDefault(spec.Drain.Timeout, 30*time.Minute),
		VerifyTimeout:     OrDefault(spec.Verify.Timeout, 30*time.Minute),
		MinReady:          OrDefault(spec.Verify.MinReady, 0),
		LoadBalancerDelay: OrDefault(spec.Drain.LoadBalancerDelay, 0),
		MaxFailures:       1,
		revisionLabel:     api.LabelRevisionPrefix + r.Name,
	}
	if spec.InPlace != nil {
		out.InPlace = *spec.InPlace
		out.readRecipe()
	}
	out.TargetRevision, out.Want = Revision(out.Target), wanted(out.Target)
	out.readingTag = Digest(append(out.StepEnv(api.StepVersion), out.readingScript())...)
	out.stagingTag = Digest(append(slices.Clip(out.settings), out.InPlace.Steps.Stage)...)
	if spec.Replace != nil {
		out.Replace = *spec.Replace
	}
	out.JoinTimeout = OrDefault(out.Replace.JoinTimeout, 15*time.Minute)
	out.Replace.OnLocalVolume = cmp.Or(out.Replace.OnLocalVolume, api.RiskWait)
	out.Revision = revisionOf(out.TargetRevision, r.Status.Template)
	if spec.MaxFailures != nil {
		out.MaxFailures = int(*spec.MaxFailures)
	}
	out.RestartTimeout = OrDefault(out.InPlace.RestartTimeout, 15*time.Minute)
	out.InPlace.Restart = cmp.Or(out.InPlace.Restart, api.RestartReboot)
	out.InPlace.OnRemediationRisk = cmp.Or(out.InPlace.OnRemediationRisk, api.RiskWait)
	out.Drain.OnTimeout = cmp.Or(out.Drain.OnTimeout, api.TimeoutWait)
	out.Drain.OnBarePod = cmp.Or(out.Drain.OnBarePod, api.RiskWait)
	out.Drain.OnEmptyDir = cmp.Or(out.Drain.OnEmptyDir, api.RiskProceed)
	out.Drain.OnNoRoom = cmp.Or(out.Drain.OnNoRoom, api.RiskWait)
	out.Drain.OnUnknownPlacement = cmp.Or(out.Drain.OnUnknownPlacement, api.RiskWait)

	if field, why := out.Misfit(); field != "" {
		out.Fault = Text(field+" "+why, 300)
	}
	out.readSteering()
	var err error
	if out.selector, err = metav1.LabelSelectorAsSelector(&spec.NodeSelector); err != nil {
		out.selector, out.SelectorError = labels.Nothing(), Text(err.Error(), 300)
	}
	return out
}

// WithTemplate returns the rollout as it is with a provider's template that its status may not have yet.
func (r *Rollout) WithTemplate(template string) *Rollout {
	next := *r
	next.Revision = revisionOf(r.TargetRevision, template)
	return &next
}

func revisionOf(target, template string) string {
	if template == "" {
		return target
	}
	return Digest(target, template)
}

// Selects reports whether a node is in the pool.
func (r *Rollout) Selects(n *Node) bool { return r.selector.Matches(labels.Set(n.Labels)) }

// Selector is the node selector as kubectl writes it.
func (r *Rollout) Selector() string { return cmp.Or(r.selector.String(), "{}") }

// MaxUnavailable resolves the limit for a pool of this size.
func (r *Rollout) MaxUnavailable(size int) int {
	if !r.UpgradesInPlace() && r.MaxSurge(size) > 0 {
		return resolve(r.Spec.MaxUnavailable, size, 0)
	}
	return resolve(r.Spec.MaxUnavailable, size, 1)
}

// MaxSurge resolves that limit for a pool of this size.
func (r *Rollout) MaxSurge(size int) int {
	if r.Strategy == api.StrategyInPlace || r.Replace.KeepName {
		return resolve(r.Spec.MaxSurge, size, 0)
	}
	return resolve(r.Spec.MaxSurge, size, 1)
}

// resolve rounds a percentage down, but not to zero.
func resolve(limit *intstr.IntOrString, size, otherwise int) int {
	n, err := intstr.GetScaledValueFromIntOrPercent(limit, size, false)
	switch {
	case err != nil:
		return otherwise
	case limit.Type == intstr.String:
		return max(n, 1)
	}
	return n
}

// UpgradesInPlace reports whether the strategy restarts nodes.
func (r *Rollout) UpgradesInPlace() bool {
	return r.Strategy == api.StrategyInPlace || r.Strategy == api.StrategyInPlaceOrReplace
}

// UsesProvider reports whether the rollout makes or removes machines.
func (r *Rollout) UsesProvider() bool {
	return r.Replace.Provider != "" && (r.Strategy != api.StrategyInPlace || r.MaxSurge(1) > 0)
}

// Steers reports whether outdated nodes get the soft taint. Pods that stay need no steering.
func (r *Rollout) Steers() bool {
	return r.Spec.Steering != api.SteeringNone && r.Drain.Mode != api.DrainNone
}

// Detects reports whether the target has this sign.
func (r *Rollout) Detects(sign api.Sign) bool { return slices.Contains(r.Spec.Target.Detect, sign) }

// MaxStaging resolves how many nodes of a pool of this size may stage at once.
func (r *Rollout) MaxStaging(size int) int {
	if r.InPlace.MaxStaging != nil {
		return int(*r.InPlace.MaxStaging)
	}
	return 2 * (r.MaxUnavailable(size) + r.MaxSurge(size))
}

// Script returns a step's text and timeout.
func (r *Rollout) Script(step api.Step) (string, time.Duration) {
	steps, timeouts := r.InPlace.Steps, r.InPlace.StepTimeouts
	switch step {
	case api.StepVersion:
		return r.readingScript(), OrDefault(timeouts.Version, time.Minute)
	case api.StepStage:
		return steps.Stage, OrDefault(timeouts.Stage, 30*time.Minute)
	case api.StepRollback:
		return steps.Rollback, OrDefault(timeouts.Apply, r.RestartTimeout)
	case api.StepControlPlane:
		return steps.ControlPlane, OrDefault(timeouts.Apply, r.RestartTimeout)
	default:
		return steps.Apply, OrDefault(timeouts.Apply, r.RestartTimeout)
	}
}

// Paused reports whether the spec or the pause command has paused the rollout.
func (r *Rollout) Paused() bool {
	_, paused := r.Annotations[api.AnnotationPaused]
	return paused || r.Spec.Paused
}

// Aborted reports whether the present target was aborted, or the rollout is being deleted.
func (r *Rollout) Aborted() bool {
	return r.Annotations[api.AnnotationAborted] == r.TargetRevision || r.Deleting()
}

// Deleting reports whether the rollout only waits for its finalizers.
func (r *Rollout) Deleting() bool { return r.DeletionTimestamp != nil }

// Guarded reports whether the rollout has Refit's finalizer.
func (r *Rollout) Guarded() bool { return slices.Contains(r.Finalizers, api.Finalizer) }

// Retry is the value that failures must carry in order to count.
func (r *Rollout) Retry() string { return r.Annotations[api.AnnotationRetry] }

// Request is the value that version readings must carry in order to count.
func (r *Rollout) Request() string { return r.Annotations[api.AnnotationRequest] }

// RevisionLabel is the key under which a node carries this rollout's revision.
func (r *Rollout) RevisionLabel() string { return r.revisionLabel }

// OrDefault resolves an optional duration.
func OrDefault(d *metav1.Duration, otherwise time.Duration) time.Duration {
	if d == nil {
		return otherwise
	}
	return d.Duration
}
