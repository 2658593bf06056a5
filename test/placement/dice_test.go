package placement

import "math/rand/v2"

// dice makes all of one seed's choices.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0))} }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func pick[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }

// some returns between one and most different options.
func some[T any](d dice, most int, options ...T) []T {
	var chosen []T
	for _, i := range d.Perm(len(options))[:1+d.IntN(most)] {
		chosen = append(chosen, options[i])
	}
	return chosen
}
