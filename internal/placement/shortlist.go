package placement

import "encoding/binary"

// shortlist holds the nodes that pods of one sort could go to if they had room and were not
// closed, and that those pods dislike equally. It is only as long as a search has needed it.
type shortlist struct {
	model *Model
	// like is one such pod.
	like     *demand
	dislikes int
	// nodes are indexes of the model's, of which the first seen have been looked at.
	nodes []int32
	seen  int
}

func (m *Model) shortlistFor(d *demand, dislikes int) *shortlist {
	// The key has all that grow reads of a demand.
	key := make([]byte, 0, 64)
	for _, t := range d.tolerances {
		key = append(key, bit(t.dislikes == dislikes && t.lasting == "" && t.passing == ""))
	}
	key = binary.AppendUvarint(append(key, bit(d.toleratesCordon)), d.selector.id())
	for _, t := range d.ties {
		key = binary.AppendUvarint(key, t.reach.id())
	}
	for i := range d.spreadRules {
		key = append(append(key, 0), d.spreadRules[i].key...)
	}
	list := m.shortlists[string(key)]
	if list == nil {
		list = &shortlist{model: m, like: d, dislikes: dislikes}
		m.shortlists[string(key)] = list
	}
	return list
}

// grow adds the next node, and reports whether there was one.
func (l *shortlist) grow() bool {
	for l.seen < len(l.model.nodes) {
		n := &l.model.nodes[l.seen]
		if l.seen++; l.like.tolerances[n.taintSet].dislikes == l.dislikes && !l.like.absent(n).blocks() && !l.like.unsuited(n).blocks() {
			l.nodes = append(l.nodes, int32(n.index))
			return true
		}
	}
	return false
}

func bit(is bool) byte {
	if is {
		return 1
	}
	return 0
}
