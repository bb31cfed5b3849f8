package memory

import (
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Available returns how much memory the process may use. The first call sets Go's soft
// limit to nine tenths of the cgroup's or else the machine's, unless GOMEMLIMIT is set.
var Available = sync.OnceValues(func() (int64, error) {
	system := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)
	total, err := system()
	if err != nil {
		return 0, err
	}
	soft, err := memlimit.Set(memlimit.WithProvider(system))
	return int64(min(uint64(soft), total)), err
})
