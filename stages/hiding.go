package stages

// LeavesHidingToBackend reports whether the client's wish to have no reasoning is
// forwarded, because no stage has taken it over.
func (r *Request) LeavesHidingToBackend() bool {
	return r.Asked.Hiding == Hidden && r.Send.Hiding == Undecided
}
