package manifest

import (
	"cmp"
	"fmt"

	"hpad/internal/policy/composefile"
)

// Guess marks a value of a policy that depends on a variable which the deploy's shell may have set.
type Guess struct {
	// Field is the field of the spec that the value is in, and empty if it may be in any.
	Field    string
	Variable string
}

func (g Guess) String() string {
	return fmt.Sprintf("%s rests on ${%s}, which may have had another value at the deploy, so it lowers no count: %s",
		cmp.Or(g.Field, "the policy"), g.Variable, composefile.MakeKnown(g.Variable))
}

// GuessAgainstLowering returns a guess that could be the cause of a scale-down from count, if there is one.
// A guessed maxReplicas can cause a scale-down only if the count is above it.
func (h HPA) GuessAgainstLowering(count int) (Guess, bool) {
	for _, guess := range h.Guesses {
		if guess.Field != "maxReplicas" || count > h.Spec.MaxReplicas {
			return guess, true
		}
	}
	return Guess{}, false
}
