package all

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"thinkwire/stages"
	includereasoning "thinkwire/stages/include_reasoning"
)

// An Extra is a stage of one's own, and its place in the order.
type Extra struct {
	Spec stages.Spec

	// Before names the stage that it runs just before. The default is
	// include_reasoning, which no stage can follow, so that none can undo the
	// hiding. A stage that changes what is counted goes before token_count.
	Before string
}

// With returns [Specs] with each extra stage in its place. Those that are given
// the same place run in the order given, and Before may name an earlier one.
func With(extras ...Extra) ([]stages.Spec, error) {
	specs := Specs()
	for _, extra := range extras {
		at, err := extra.place(specs)
		if err != nil {
			return nil, fmt.Errorf("cannot add the stage %q: %w", extra.Spec.Name, err)
		}
		specs = slices.Insert(specs, at, extra.Spec)
	}
	return specs, nil
}

// validName matches what a key of the config file can name.
var validName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

// place returns the index in specs at which the stage belongs.
func (e Extra) place(specs []stages.Spec) (int, error) {
	names := make([]string, len(specs))
	for i, spec := range specs {
		names[i] = spec.Name
	}
	before := cmp.Or(e.Before, includereasoning.Spec.Name)
	at := slices.Index(names, before)
	switch {
	case !validName.MatchString(e.Spec.Name):
		return 0, errors.New("a name is a lower-case letter, then more of them, digits or underscores")
	case slices.Contains(names, e.Spec.Name):
		return 0, errors.New("another stage has that name")
	case e.Spec.New == nil:
		return 0, errors.New("its Spec has no New function")
	case at < 0:
		return 0, fmt.Errorf("there is no stage %q to go before; the stages are %s", before, strings.Join(names, ", "))
	}
	for _, need := range e.Spec.Needs {
		if !slices.Contains(names[:at], need) {
			return 0, fmt.Errorf("it needs %q, which is not among the stages that run before %s", need, before)
		}
	}
	return at, nil
}
