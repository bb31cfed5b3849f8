package backend

import "thinkwire/stages"

// Calls implements [stages.Backend].
func (s *Session) Calls() stages.CallSupport { return stages.CallSupport{} }
