package compare

import (
	"testing"

	"thinkwire/bench/internal/load"
)

func TestFindKnees(t *testing.T) {
	tests := []struct {
		name     string
		goodputs []float64 // at 1, 2, 4 and so on
		sent     []int     // makes it an open loop
		want     Knee
	}{
		{"flattens", []float64{10, 20, 36, 40, 80}, nil, Knee{"a", 4, 36, true}},
		{"collapses", []float64{10, 20, 0}, nil, Knee{"a", 2, 20, true}},
		{"keeps up", []float64{10, 20, 30}, nil, Knee{"a", 4, 30, false}},
		{"never good", []float64{0}, nil, Knee{"a", 0, 0, true}},
		{"few arrivals by chance", []float64{1, 1.2, 4}, []int{10, 12, 40}, Knee{"a", 4, 4, false}},
		{"open loop falls behind", []float64{1, 1.2}, []int{10, 20}, Knee{"a", 1, 1, true}},
	}
	for _, tt := range tests {
		var steps []*Comparison
		for i, goodput := range tt.goodputs {
			schedule, result := load.Schedule{Concurrency: 1 << i}, load.Result{Right: 1, Goodput: goodput}
			if tt.sent != nil {
				schedule.Rate, result.Right = float64(schedule.Concurrency), tt.sent[i]
			}
			outcomes := []Outcome{{Target{Name: "a"}, result, []Round{{Result: result}}}}
			steps = append(steps, &Comparison{Plan: Plan{Schedule: schedule}, Outcomes: outcomes, Measures: measure(outcomes, 0)})
		}
		if got := findKnees(steps)[0]; got != tt.want {
			t.Errorf("%s: got %+v, want %+v", tt.name, got, tt.want)
		}
	}
}
