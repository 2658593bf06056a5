// Package launchpad turns a launchpad.yaml of Mirantis Launchpad into rollouts that upgrade the container runtime.
package launchpad

import (
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"

	"refit.dev/refit/internal/input"
)

const (
	// maxBytes limits the file, what its aliases add, and the result.
	maxBytes       = 4 << 20
	maxAliasValues = 200_000
	// maxHosts is what a rollout's lists can hold.
	maxHosts = 5000
)

// Options add what the file does not know.
type Options struct {
	// Version replaces the file's version of the runtime.
	Version string
	// Nodes gives the node of a host, which is named by its address, or by address:port.
	Nodes map[string]string
	// LookupEnv finds the variables that the file refers to.
	LookupEnv func(string) (string, bool)
}

// Result is an imported file.
type Result struct {
	// Rollouts is commented YAML.
	Rollouts string `json:"rollouts"`
	// Notes say what was not carried over, or needs a look. They are among the comments too.
	Notes []string `json:"notes"`
}

// Import reads a launchpad.yaml of any apiVersion. It copies no password.
func Import(file io.Reader, options Options) (Result, error) {
	root, err := parse(file)
	if err != nil {
		return Result{}, err
	}
	c, err := read(root, options)
	if err != nil {
		return Result{}, err
	}
	notes := c.notes()
	text, err := c.write(notes)
	if len(text) > maxBytes {
		return Result{}, fmt.Errorf("would give rollouts beyond the limit of %d MiB", maxBytes>>20)
	}
	return Result{Rollouts: text, Notes: notes}, err
}

func parse(file io.Reader) (*yaml.Node, error) {
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxBytes {
		return nil, fmt.Errorf("is larger than the limit of %d MiB", maxBytes>>20)
	}
	documents, err := input.Documents(data, input.Expansion{Values: maxAliasValues, Bytes: maxBytes})
	if err != nil {
		return nil, err
	}
	var root *yaml.Node
	for _, document := range documents {
		if input.IsNull(document) {
			continue
		}
		if root != nil {
			return nil, input.Problemf(document.Line, "", "begins a second document, and a launchpad.yaml has one")
		}
		root = document
	}
	if root == nil {
		return nil, errors.New("is empty: expected a launchpad.yaml")
	}
	return root, nil
}
