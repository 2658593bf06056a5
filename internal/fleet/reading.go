package fleet

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	api "refit.dev/refit/api/v1alpha1"
)

// The values of the fact rebootRequired.
const (
	Yes = "yes"
	No  = "no"
)

// factsScript runs the steps that tell facts as one, so that their answers are equally fresh.
// It prints those on one line, with "-" for what is not asked.
const factsScript = `set -u
answer() {
	printed=$(sh -c "$1") || return
	printf '%s\n' "$printed" | sed -e 's/^[[:space:]]*//' -e 's/[[:space:]]*$//' -e '/^$/d' | tail -n 1
}
reboot=- config=- version=-
if [ -n "$REFIT_READ_REBOOT" ]; then
	reboot=$(answer "$REFIT_READ_REBOOT") || exit
	case $reboot in
	yes | no) ;;
	*) printf 'the rebootRequired step must print yes or no, and printed: %s\n' "$reboot" >&2; exit 1 ;;
	esac
fi
if [ -n "$REFIT_READ_CONFIG" ]; then
	config=$(answer "$REFIT_READ_CONFIG") || exit
	config=$(printf '%.12s' "${config%% *}")
	[ -n "$config" ] || { echo 'the config step printed nothing' >&2; exit 1; }
fi
if [ -n "$REFIT_READ_VERSION" ]; then
	version=$(answer "$REFIT_READ_VERSION") || exit
	[ -n "$version" ] || exit 0
fi
printf '%s %s %s\n' "$reboot" "$config" "$version"
`

// wanted is what a target asks of a node's facts.
func wanted(target api.Target) api.Facts {
	want := api.Facts{Versions: target.Versions}
	if target.Config != "" {
		want.ConfigDigest = configDigest(target.Config)
	}
	if slices.Contains(target.Detect, api.SignRebootRequired) {
		want.RebootRequired = No
	}
	return want
}

const redactedConfig = "redacted, with the digest "

// RedactConfig returns what takes the place of a target's config in a snapshot. The target keeps its revision.
func RedactConfig(text string) string {
	if text == "" {
		return ""
	}
	return redactedConfig + configDigest(text)
}

func configDigest(text string) string {
	if digest, redacted := strings.CutPrefix(text, redactedConfig); redacted {
		return digest
	}
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:6])
}

// NeedsStep reports whether these facts include one that a Node does not report.
func NeedsStep(f api.Facts) bool {
	return f.Version != "" || f.ConfigDigest != "" || f.RebootRequired != ""
}

// Recurs reports whether a node becomes outdated again and again under one revision, in the normal course of things.
func (r *Rollout) Recurs() bool { return r.Want.RebootRequired != "" }

// readsMore reports whether the version step has to tell more than a version.
func (r *Rollout) readsMore() bool {
	return (r.Want.ConfigDigest != "" || r.Recurs()) && r.InPlace.Transport != api.TransportFleetLock
}

// CanRead reports whether there is a version step to run.
func (r *Rollout) CanRead() bool { return r.readingScript() != "" }

func (r *Rollout) readingScript() string {
	if r.readsMore() {
		return factsScript
	}
	return r.InPlace.Steps.Version
}

// readingEnv gives factsScript its steps.
func (r *Rollout) readingEnv() []string {
	if !r.readsMore() {
		return nil
	}
	only := func(want, script string) string {
		if want == "" {
			return ""
		}
		return script
	}
	steps := r.InPlace.Steps
	return []string{
		"REFIT_READ_VERSION=" + only(r.Want.Version, steps.Version), "REFIT_READ_CONFIG=" + only(r.Want.ConfigDigest, steps.Config),
		"REFIT_READ_REBOOT=" + only(r.Want.RebootRequired, steps.RebootRequired),
	}
}

// ReadingTag changes with whatever the version step's answer depends on, the host aside.
func (r *Rollout) ReadingTag() string { return r.readingTag }

// Told reads the last line that the version step has printed.
func (r *Rollout) Told(printed string) api.Facts { return Told(PrintoutOf(r.readingScript()), printed) }

// PrintoutOf says what the script of a version step prints.
func PrintoutOf(script string) api.Printout {
	if script == factsScript {
		return api.PrintsFacts
	}
	return api.PrintsVersion
}

// Told reads a last line of this kind.
func Told(kind api.Printout, printed string) (f api.Facts) {
	if kind != api.PrintsFacts {
		f.Version = printed
		return f
	}
	parts := strings.SplitN(printed, " ", 3)
	for i, to := range []*string{&f.RebootRequired, &f.ConfigDigest, &f.Version}[:len(parts)] {
		if parts[i] != "-" {
			*to = parts[i]
		}
	}
	return f
}

// Print is the reverse of Told.
func (r *Rollout) Print(f api.Facts) string {
	if !r.readsMore() {
		return f.Version
	}
	return cmp.Or(f.RebootRequired, "-") + " " + cmp.Or(f.ConfigDigest, "-") + " " + cmp.Or(f.Version, "-")
}

// AsksToReboot says whether the node has asked the FleetLock server for leave, in its present boot.
func (n *Node) AsksToReboot() string {
	if n.BootID != "" && n.Annotations[api.AnnotationRebootRequested] == n.BootID {
		return Yes
	}
	return No
}

// SameAnswer reports whether two runs of a version step tell the same, whatever else they have printed.
func SameAnswer(a, b api.HostResult) bool {
	return a.End == b.End && a.ExitCode == b.ExitCode && PrintedVersion(a.Stdout) == PrintedVersion(b.Stdout)
}
