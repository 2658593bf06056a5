package manifest

import (
	"errors"
	"fmt"
	"io"
	"strings"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/input"
)

// Files is what some files hold.
type Files struct {
	Rollouts []Rollout
	// Policy is nil if they have none.
	Policy *api.RolloutPolicy
	// policyAt is where that is written.
	policyAt string
}

// Load is LoadAll for files that must have a NodeRollout.
func Load(paths []string, stdin io.Reader) ([]Rollout, error) {
	all, err := LoadAll(paths, stdin)
	if err == nil && len(all.Rollouts) == 0 {
		err = noRollout(paths)
	}
	return all.Rollouts, err
}

// LoadAll reads the NodeRollouts in paths, in order, and the RolloutPolicy. A path is a
// file, "-" for stdin, or a folder, whose .yaml, .yml and .json files are read by name.
//
// Objects of other API groups are ignored, and so are status and the metadata
// that a cluster sets. It stops at the first fault. Finding nothing, or
// two objects of one name, is a fault too.
func LoadAll(paths []string, stdin io.Reader) (Files, error) {
	if len(paths) == 0 {
		return Files{}, errors.New("no file given: name a file, a folder or - for standard input")
	}
	var all Files
	for _, p := range paths {
		files, err := input.Files(p, input.Shallow)
		if err != nil {
			return Files{}, input.InFile(p, err)
		}
		for _, file := range files {
			if err := all.load(file, stdin); err != nil {
				return Files{}, input.InFile(file, err)
			}
		}
	}
	if len(all.Rollouts) == 0 && all.Policy == nil {
		return Files{}, noRollout(paths)
	}
	if err := checkUnique(all.Rollouts); err != nil {
		return Files{}, err
	}
	for i := range all.Rollouts {
		all.Rollouts[i].Policy = all.Policy
	}
	return all, nil
}

func (all *Files) load(file string, stdin io.Reader) error {
	found, err := findIn(file, stdin)
	if err != nil {
		return err
	}
	for _, node := range found.rollouts {
		r, err := decodeRollout(node)
		if err != nil {
			return err
		}
		r.File = file
		all.Rollouts = append(all.Rollouts, r)
	}
	for _, node := range found.policies {
		if all.Policy != nil {
			return input.Problemf(node.Line, "", "a cluster has one RolloutPolicy, and there is another at %s", all.policyAt)
		}
		if all.Policy, err = decodePolicy(node); err != nil {
			return err
		}
		all.policyAt = input.Position(file, node.Line)
	}
	return nil
}

func findIn(file string, stdin io.Reader) (*finder, error) {
	data, err := readFile(file, stdin)
	if err != nil {
		return nil, err
	}
	documents, err := input.Documents(data, input.Expansion{Values: maxAliasValues, Bytes: maxBytes})
	if err != nil {
		return nil, err
	}
	return find(documents)
}

func noRollout(paths []string) error {
	names := make([]string, len(paths))
	for i, p := range paths {
		names[i] = input.Position(p, 0)
	}
	return fmt.Errorf("%s: no NodeRollout found: expected a document with %s", strings.Join(names, ", "), rolloutHeader())
}

func checkUnique(rollouts []Rollout) error {
	seen := map[string]Rollout{}
	for _, r := range rollouts {
		if first, ok := seen[r.Name]; ok {
			return fmt.Errorf("%s: metadata.name: %q is also the name at %s: each NodeRollout needs its own",
				r.At("metadata", "name"), r.Name, first.At("metadata", "name"))
		}
		seen[r.Name] = r
	}
	return nil
}
