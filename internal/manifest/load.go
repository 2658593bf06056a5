package manifest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const stdinPath = "-"

// Load reads the NodeRollouts in paths, in order. A path is a file, "-" for
// stdin, or a folder, whose .yaml, .yml and .json files are read by name.
//
// Objects of other API groups are ignored, and so are status and the metadata
// that a cluster sets. Load stops at the first fault. Finding no NodeRollout, or
// two of one name, is a fault too.
func Load(paths []string, stdin io.Reader) ([]Rollout, error) {
	if len(paths) == 0 {
		return nil, errors.New("no file given: name a file, a folder or - for standard input")
	}
	var all []Rollout
	for _, p := range paths {
		files, err := filesOf(p)
		if err != nil {
			return nil, inFile(p, err)
		}
		for _, file := range files {
			found, err := loadFile(file, stdin)
			if err != nil {
				return nil, inFile(file, err)
			}
			all = append(all, found...)
		}
	}
	if len(all) == 0 {
		return nil, noRollout(paths)
	}
	if err := checkUnique(all); err != nil {
		return nil, err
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

func loadFile(file string, stdin io.Reader) ([]Rollout, error) {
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
	nodes, err := findRollouts(documents)
	if err != nil {
		return nil, err
	}
	rollouts := make([]Rollout, len(nodes))
	for i, node := range nodes {
		if rollouts[i], err = decodeRollout(node); err != nil {
			return nil, err
		}
		rollouts[i].File = file
	}
	return rollouts, nil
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
