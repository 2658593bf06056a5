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
	// filled counts the first nodes that are closed or have no room for a pod of some size. It holds while releases is the model's.
	filled   map[size]int
	releases int
}

// size is the CPU and memory that a pod requests.
type size struct{ cpu, memory int64 }

func (m *Model) shortlistFor(d *demand, dislikes int) *shortlist {
	if len(d.ties)+len(d.spreadRules) > 0 {
		return m.findShortlist(d, dislikes)
	}
	if d.shortlists[dislikes] == nil {
		d.shortlists[dislikes] = m.findShortlist(d, dislikes)
	}
	return d.shortlists[dislikes]
}

func (m *Model) findShortlist(d *demand, dislikes int) *shortlist {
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
		list = &shortlist{model: m, like: d, dislikes: dislikes, filled: map[size]int{}}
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

// firstWithRoom passes over the nodes that earlier pods have filled. Every search starts at the front of the list,
// so without this the cost of placing would grow with the square of the number of pods.
func (l *shortlist) firstWithRoom(s size) int {
	if l.releases != l.model.releases {
		clear(l.filled)
		l.releases = l.model.releases
	}
	known := l.filled[s]
	first := known
	for first < len(l.nodes) && !l.model.holds(int(l.nodes[first]), s) {
		first++
	}
	if first > known {
		l.filled[s] = first
	}
	return first
}

func bit(is bool) byte {
	if is {
		return 1
	}
	return 0
}
