package fleet

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	api "refit.dev/refit/api/v1alpha1"
)

// Standing is how a node's versions relate to a target.
type Standing int

// The standings, from the weakest claim to the strongest.
const (
	AtTarget Standing = iota
	// Unread means that all else agrees, but the version step has given no answer.
	Unread
	Behind
	// Ahead means that reaching the target would be a downgrade.
	Ahead
)

// Compare judges what a node has against a target, and says in words where they differ.
func Compare(have, want api.Facts) (Standing, string) {
	standing, detail := AtTarget, ""
	haves := fieldsOf(have)
	for i, w := range fieldsOf(want) {
		if w.value == "" {
			continue
		}
		s := CompareVersion(haves[i].value, w.value)
		if w.kind == toldExactly && haves[i].value != w.value {
			s = Behind
		}
		if w.kind != reported && haves[i].value == "" {
			s = Unread
		}
		if s > standing {
			standing, detail = s, w.name+" is "+cmp.Or(haves[i].value, "unknown")+", the target is "+Text(w.value, maxVersionLength)
		}
	}
	return standing, detail
}

// Contradiction names a field in which no node can meet both targets. Version
// fields are comparable only where the same script reads them.
func Contradiction(a, b *Rollout) string {
	others := fieldsOf(b.Want)
	for i, f := range fieldsOf(a.Want) {
		other := others[i].value
		if f.value == "" || other == "" || (f.name == "version" && a.InPlace.Steps.Version != b.InPlace.Steps.Version) ||
			(f.name == "config" && a.InPlace.Steps.Config != b.InPlace.Steps.Config) {
			continue
		}
		if CompareVersion(f.value, other) != AtTarget && CompareVersion(other, f.value) != AtTarget {
			return f.name + " " + Text(other, maxVersionLength)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(a.Spec.Target.Labels)) {
		if other, ok := b.Spec.Target.Labels[key]; ok && other != a.Spec.Target.Labels[key] {
			return "the label " + Text(key+"="+other, maxVersionLength)
		}
	}
	return ""
}

// Headline picks the one value of v that a step gets for a target: version if
// the target gives it, else the only field that the target gives.
func Headline(v, target api.Facts) string {
	if target.Version != "" {
		return v.Version
	}
	var given []string
	values := fieldsOf(v)
	for i, f := range fieldsOf(target) {
		if f.value != "" && f.kind != toldExactly {
			given = append(given, values[i].value)
		}
	}
	if len(given) != 1 {
		return ""
	}
	return given[0]
}

// Describe lists the fields of v that the target gives.
func Describe(v, target api.Facts) string {
	var parts []string
	values := fieldsOf(v)
	for i, f := range fieldsOf(target) {
		if f.value != "" {
			parts = append(parts, f.name+" "+Text(cmp.Or(values[i].value, "unknown"), maxVersionLength))
		}
	}
	return strings.Join(parts, ", ")
}

// Project keeps the fields of v that a target gives. It fails if v lacks one. No node goes back to needing a reboot.
func Project(v, target api.Facts) (kept api.Facts, ok bool) {
	keep := func(have, want string) string {
		if want == "" {
			return ""
		}
		ok = ok && have != ""
		return have
	}
	target.RebootRequired = ""
	ok = target != api.Facts{}
	kept.ConfigDigest = keep(v.ConfigDigest, target.ConfigDigest)
	kept.Versions = api.Versions{
		Version: keep(v.Version, target.Version), KubeletVersion: keep(v.KubeletVersion, target.KubeletVersion),
		OSImage: keep(v.OSImage, target.OSImage), KernelVersion: keep(v.KernelVersion, target.KernelVersion),
		ContainerRuntimeVersion: keep(v.ContainerRuntimeVersion, target.ContainerRuntimeVersion),
	}
	return kept, ok
}

// PrintedVersion takes the version from the version step's standard output: its last line.
func PrintedVersion(stdout string) string { return Text(LastLine(stdout), maxVersionLength) }

type versionField struct {
	name, value string
	kind        fieldKind
}

type fieldKind int

const (
	// reported fields are versions in the Node's status, and told ones versions that a step prints.
	reported fieldKind = iota
	told
	// toldExactly fields are printed too, and have no order.
	toldExactly
)

func fieldsOf(v api.Facts) [7]versionField {
	return [7]versionField{
		{"version", v.Version, told},
		{"kubeletVersion", v.KubeletVersion, reported},
		{"osImage", v.OSImage, reported},
		{"kernelVersion", v.KernelVersion, reported},
		{"containerRuntimeVersion", v.ContainerRuntimeVersion, reported},
		{"config", v.ConfigDigest, toldExactly},
		{"rebootRequired", v.RebootRequired, toldExactly},
	}
}

var (
	// versionForm splits "containerd://2.1.4-k3s1" into a product, numbers and a suffix.
	versionForm = regexp.MustCompile(`^(\D*[^\pL\d])?v?(\d+(?:\.\d+)*)([-+~_ ].*)?$`)
	// buildForm matches the suffixes that begin with the number of a build.
	buildForm = regexp.MustCompile(`^(\+k3s|\+rke2r|-gke\.|-)(\d+(?:[.-]\d+)*)(?:[^\pL\d].*)?$`)
	// hashForm matches those that may hold a hash, such as -eks-4f1c2d.
	hashForm = regexp.MustCompile(`-eks-|[0-9a-f]{7}`)
	digits   = regexp.MustCompile(`\d+`)
	// previewForm matches the suffixes of pre-releases, whose names sort as their order, and what follows them.
	previewForm = regexp.MustCompile(`^[-~](alpha|beta|rc)\.?(\d+)([-+].*)?$`)
)

// CompareVersion judges one version against the one that is wanted.
func CompareVersion(have, want string) Standing {
	have, want = strings.TrimSpace(have), strings.TrimSpace(want)
	if have == want {
		return AtTarget
	}
	h, w := versionForm.FindStringSubmatch(have), versionForm.FindStringSubmatch(want)
	if h == nil || w == nil || (w[1] != "" && w[1] != h[1]) {
		return Behind
	}
	order := compareNumbers(h[2], w[2])
	if order == 0 {
		if w[3] == "" || w[3] == h[3] {
			return AtTarget
		}
		order = compareSuffixes(h[3], w[3])
	}
	if order > 0 {
		return Ahead
	}
	return Behind
}

// compareSuffixes orders two builds of one version. It returns 0 where they have no order.
func compareSuffixes(a, b string) int {
	switch x, y := previewForm.FindStringSubmatch(a), previewForm.FindStringSubmatch(b); {
	case x != nil && y != nil:
		return cmp.Or(cmp.Compare(x[1], y[1]), compareNumbers(x[2], y[2]), compareSuffixes(x[3], y[3]))
	case x != nil:
		return -1
	case y != nil:
		return 1
	}
	if x, y := buildForm.FindStringSubmatch(a), buildForm.FindStringSubmatch(b); x != nil && y != nil && x[1] == y[1] {
		if order := compareNumbers(x[2], y[2]); order != 0 {
			return order
		}
	}
	// Two that differ only in their numbers, as -0ubuntu1 and -0ubuntu2 do, count builds too.
	if !hashForm.MatchString(a) && !hashForm.MatchString(b) && slices.Equal(digits.Split(a, -1), digits.Split(b, -1)) {
		return compareNumbers(strings.Join(digits.FindAllString(a, -1), "."), strings.Join(digits.FindAllString(b, -1), "."))
	}
	return 0
}

// compareNumbers compares runs of digits of any length. A missing one counts as 0.
func compareNumbers(a, b string) int {
	separator := func(r rune) bool { return r == '.' || r == '-' }
	as, bs := strings.FieldsFunc(a, separator), strings.FieldsFunc(b, separator)
	at := func(numbers []string, i int) string {
		if i >= len(numbers) {
			return ""
		}
		return strings.TrimLeft(numbers[i], "0")
	}
	for i := range max(len(as), len(bs)) {
		x, y := at(as, i), at(bs, i)
		if order := cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y)); order != 0 {
			return order
		}
	}
	return 0
}
