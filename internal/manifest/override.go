package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/input"
)

// Override changes fields of the rollouts' specs, and checks the result as it would a file. A setting is
// "[ROLLOUT:]FIELD=VALUE", such as "maxUnavailable=20%" or "workers:stages.0.soak=5m". Text needs no
// quotes, a list or a mapping is written as in YAML, and an empty value removes the field.
func Override(rollouts []Rollout, settings []string) error {
	if len(settings) == 0 {
		return nil
	}
	rules, err := rolloutRules()
	if err != nil {
		return err
	}
	documents := make([]*yaml.Node, len(rollouts))
	for i, r := range rollouts {
		if documents[i], err = documentOf(r.NodeRollout); err != nil {
			return err
		}
	}
	for _, setting := range settings {
		if err := override(rollouts, documents, rules.schema, setting); err != nil {
			return fmt.Errorf("--set %s: %w", input.Quote(setting), err)
		}
	}
	// Only now, since one setting may need the next.
	for i := range rollouts {
		changed, err := decodeRollout(documents[i])
		if err != nil {
			return fmt.Errorf("with --set, in the rollout %s: %w", rollouts[i].Name, err)
		}
		rollouts[i].Spec = changed.Spec
	}
	return nil
}

func documentOf(r *api.NodeRollout) (*yaml.Node, error) {
	bare := api.NodeRollout{Spec: r.Spec}
	bare.APIVersion, bare.Kind, bare.Name = api.GroupVersion.String(), api.KindNodeRollout, r.Name
	text, err := json.Marshal(bare)
	if err != nil {
		return nil, err
	}
	return parseValue(string(text))
}

func parseValue(text string) (*yaml.Node, error) {
	documents, err := input.Documents([]byte(text), input.Expansion{Values: maxAliasValues, Bytes: maxBytes})
	if err == nil && len(documents) != 1 {
		err = errors.New("must be one value")
	}
	if err != nil {
		return nil, err
	}
	return documents[0], nil
}

func override(rollouts []Rollout, documents []*yaml.Node, root *schema, setting string) error {
	field, value, paired := strings.Cut(setting, "=")
	if !paired {
		return errors.New("must be FIELD=VALUE, such as maxUnavailable=20%")
	}
	name, field, named := strings.Cut(field, ":")
	if !named {
		field = name
	} else if !slices.ContainsFunc(rollouts, func(r Rollout) bool { return r.Name == name }) {
		return fmt.Errorf("there is no rollout named %s", input.Quote(name))
	}
	for i, r := range rollouts {
		if !named || r.Name == name {
			if err := set(documents[i], root, root, "spec."+strings.TrimPrefix(field, "spec."), value); err != nil {
				return err
			}
		}
	}
	return nil
}

// set gives a value to the field at a dotted path below a node.
func set(n *yaml.Node, s, root *schema, at, value string) error {
	key, rest, deeper := strings.Cut(at, ".")
	child, place, width := property(s, key), len(n.Content), 2
	switch {
	case s.AdditionalProperties != nil:
		// The key of a label has dots of its own.
		key, deeper, child = at, false, s.AdditionalProperties.Schema
	case s.Type == typeArray:
		i, err := strconv.Atoi(key)
		if err != nil || i < 0 || i >= len(n.Content) {
			return fmt.Errorf("%s is no index of a list that has %d items, counted from 0", input.Quote(key), len(n.Content))
		}
		child, place, width = s.Items.Schema, i, 1
	case s.Type != typeObject:
		return fmt.Errorf("there is no field %s below a single value", input.Quote(key))
	case child == nil:
		return fmt.Errorf("there is no field %s: %s", input.Quote(key), unknownField(key, s, root))
	}
	if width == 2 {
		for i := 0; i+1 < len(n.Content); i += 2 {
			if n.Content[i].Value == key {
				place = i
			}
		}
	}
	if place == len(n.Content) {
		if value == "" {
			return nil
		}
		empty := &yaml.Node{Kind: yaml.MappingNode}
		if child.Type == typeArray {
			empty.Kind = yaml.SequenceNode
		}
		n.Content = append(n.Content, textNode(key), empty)
	}
	var err error
	switch target := &n.Content[place+width-1]; {
	case deeper:
		return set(*target, child, root, rest, value)
	case value == "":
		n.Content = slices.Delete(n.Content, place, place+width)
	case child.Type == typeString:
		*target = textNode(value)
	default:
		*target, err = parseValue(value)
	}
	return err
}

func textNode(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: text}
}

// Waive adds a waiver, written as "ID" or "ID=OBJECT", to each of the rollouts.
func Waive(rollouts []Rollout, text string) error {
	rules, err := rolloutRules()
	if err != nil {
		return err
	}
	id, object, narrowed := strings.Cut(text, "=")
	ids := enumOf(property(property(property(property(rules.schema, "spec"), "preflight"), "waivers").Items.Schema, "id"))
	switch near := nearest(id, ids); {
	case near != "" && near != id:
		return fmt.Errorf("--waive: no finding has the id %s: did you mean %s?", input.Quote(id), near)
	case near == "":
		return fmt.Errorf("--waive: no finding has the id %s: write ID or ID=OBJECT, as refit check prints them", input.Quote(id))
	case narrowed && object == "":
		return fmt.Errorf("--waive %s names no object: for all of them, leave out the =", input.Quote(text))
	}
	for _, r := range rollouts {
		r.Spec.Preflight.Waivers = append(r.Spec.Preflight.Waivers, api.Waiver{ID: api.FindingID(id), Object: object})
	}
	return nil
}
