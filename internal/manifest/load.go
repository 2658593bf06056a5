package manifest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	api "refit.dev/refit/api/v1alpha1"
)

const stdinPath = "-"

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
		files, err := filesOf(p)
		if err != nil {
			return Files{}, inFile(p, err)
		}
		for _, file := range files {
			if err := all.load(file, stdin); err != nil {
				return Files{}, inFile(file, err)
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

func filesOf(p string) ([]string, error) {
	if p == stdinPath {
		return []string{p}, nil
	}
	info, err := os.Stat(p)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []string{p}, nil
	}
	entries, err := os.ReadDir(p)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		name := entry.Name()
		// Editors and macOS leave hidden files with the extension of the real one.
		if entry.IsDir() || strings.HasPrefix(name, ".") {
			continue
		}
		if slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))) {
			files = append(files, filepath.Join(p, name))
		}
	}
	return files, nil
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
			return problemf(node.Line, "", "a cluster has one RolloutPolicy, and there is another at %s", all.policyAt)
		}
		if all.Policy, err = decodePolicy(node); err != nil {
			return err
		}
		all.policyAt = position(file, node.Line)
	}
	return nil
}

func findIn(file string, stdin io.Reader) (*finder, error) {
	data, err := readFile(file, stdin)
	if err != nil {
		return nil, err
	}
	text, err := decodeText(data)
	if err != nil {
		return nil, err
	}
	documents, err := parse(text)
	if err != nil {
		return nil, err
	}
	if err := checkLimits(documents); err != nil {
		return nil, err
	}
	return find(documents)
}

func readFile(file string, stdin io.Reader) ([]byte, error) {
	if file == stdinPath {
		if stdin == nil {
			return nil, errors.New("there is no standard input to read")
		}
		return readLimited(stdin)
	}
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	data, err := readLimited(f)
	return data, errors.Join(err, f.Close())
}

func noRollout(paths []string) error {
	names := make([]string, len(paths))
	for i, p := range paths {
		names[i] = position(p, 0)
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
