// Package history is the stage history, which gets the earlier turns to the chat template
// as the model wrote them: with their reasoning, once, and with calls that it can read.
package history

import (
	"cmp"
	"slices"
	"time"

	"thinkwire/stages"
)

// Spec describes the stage. All stages that are made from one Spec share one memory,
// so that neither an entry of models nor a reload adds to it or empties it.
func Spec() stages.Spec {
	shared := new(memory)
	return stages.Spec{
		Name:     "history",
		Needs:    []string{"reasoning_split"},
		Core:     true,
		Standby:  true,
		Optional: true,
		New:      func() stages.Stage { return &stage{RestoreMemory: 64 << 20, RestoreFor: time.Hour, memory: shared} },
	}
}

type stage struct {
	Restore       *bool         `yaml:"restore"` // nil to restore unless hiding is enforced
	RestoreMemory stages.Size   `yaml:"restore_memory" scope:"global"`
	RestoreFor    time.Duration `yaml:"restore_for" scope:"global"`

	memory *memory
}

func (s *stage) Init(stages.Pipeline) error {
	if s.RestoreFor == 0 {
		return &stages.OptionError{Key: "restore_for", Problem: "must be more than 0; to remember nothing, set restore: false"}
	}
	return nil
}

func (s *stage) Prepare(r *stages.Request) error {
	r.Trace.Restored, r.Trace.Missed = 0, 0 // each request to the backend counts anew
	switch {
	case !r.Steerable:
	case r.Inflexible && r.Optional:
		if len(r.Tools) > 0 {
			r.Trace.Did(skipped)
		}
	case r.PlainTurns == nil || !r.PlainTurns(slices.Concat(r.Format.Open, r.Format.Close)):
		r.HistoryOptional = r.Optional && r.Send.History == nil
		r.Send.History = newEditor(s, r).edit
	}
	return nil
}

const skipped = "skipped_history"

func (s *stage) Filter(r *stages.Request) stages.Filter {
	if r.Trace.Restored > 0 {
		r.Trace.Did("restored") // only now is it known that the backend took it
	}
	if r.Standby || !s.restores(r) {
		return nil
	}
	return (&recorder{stage: s, caller: r.Caller, before: r.Conversation()}).filter
}

// restores needs Send.Hiding, which is not final during Prepare.
func (s *stage) restores(r *stages.Request) bool {
	switch {
	case r.Conversation == nil:
		return false
	case s.Restore != nil:
		return *s.Restore
	}
	return r.Send.Hiding != stages.Enforced // a model can be asked to repeat its prompt
}

// KeepWithin implements [stages.Keeper].
func (s *stage) KeepWithin(most stages.Size) stages.Size {
	if s.memory.ceiling.Store(int64(most)); s.Restore != nil && !*s.Restore {
		return 0
	}
	return min(s.RestoreMemory, most)
}

func (s *stage) bounds() bounds {
	ceiling := cmp.Or(stages.Size(s.memory.ceiling.Load()), s.RestoreMemory)
	return bounds{int(min(s.RestoreMemory, ceiling)), s.RestoreFor}
}
