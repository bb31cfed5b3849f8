package proxy

import (
	"cmp"
	"context"
	"log/slog"

	"thinkwire/config"
	"thinkwire/proxy/internal/memory"
	"thinkwire/proxy/internal/socket"
	"thinkwire/stages"
)

// A capacity is how the process's descriptors are shared out. A request has two. What is
// spare goes to clients that are idle, waiting or being refused, and to look-ups.
type capacity struct {
	descriptors int
	requests    int
	spare       int // connections of clients, and as many again for the proxy's own use
}

// currentCapacity asks each time, as prlimit can change the limit of a running process.
func currentCapacity() capacity {
	const files = 12 // standard streams, pollers, listeners, the usage log and the config
	c := capacity{descriptors: socket.DescriptorLimit()}
	c.spare = 4 + min(c.descriptors/16, 512)
	c.requests = max((c.descriptors-files)/2-c.spare, 1)
	return c
}

// maxClients returns how many connections the main listener keeps open. An idle one takes less
// than a quarter of a request's memory.
func (p *Proxy) maxClients() int {
	c := currentCapacity()
	_, limit := p.memory.Usage()
	return min(c.requests, 2*memory.Requests(limit)) + c.spare
}

func maxAdminClients() int { return currentCapacity().spare / 2 }

// memoryLimit returns limits.memory. Under auto, the other half of what is available is for the one
// request that may overdraw, and for the collector.
func (p *Proxy) memoryLimit(cfg *config.Config) config.Memory {
	const mebibyte = 1 << 20
	return cmp.Or(cfg.Limits.Memory, config.Memory(max(p.available/2/mebibyte, 1)*mebibyte))
}

// setAside returns how much the stages keep between requests, which is no more than most.
func setAside(cfg *config.Config, most stages.Size) (total int64) {
	var steps stages.Pipeline
	for _, variant := range cfg.Variants() {
		steps = append(steps, variant.Pipeline...)
		for _, model := range variant.Models {
			steps = append(steps, model.Pipeline...)
		}
	}
	kept := map[string]stages.Size{}
	for _, step := range steps {
		if keeper, ok := step.Stage.(stages.Keeper); ok {
			earlier := kept[step.Name]
			kept[step.Name] = max(earlier, keeper.KeepWithin(max(most-stages.Size(total)+earlier, 1)))
			total += int64(kept[step.Name] - earlier)
		}
	}
	return total
}

// setLimits shares out the memory under cfg, and says how many requests fit.
func (p *Proxy) setLimits(cfg *config.Config) {
	// Few need the default of limits.requests, so to fall short of it is worth a warning only below this.
	const plenty = 4096

	limit := p.memoryLimit(cfg)
	shared := int64(limit) - setAside(cfg, stages.Size(limit/4))
	p.memory.SetLimit(shared)
	if int64(limit) > p.available {
		p.log.Warn("limits.memory is more than the process may use", "memory", limit.String(), "available_mib", p.available>>20)
	}

	c := currentCapacity()
	fit, remedy := c.requests, "raise the limit on open files (ulimit -n, LimitNOFILE)"
	if byMemory := memory.Requests(shared); byMemory < fit {
		fit, remedy = byMemory, "give the process more memory (limits.memory)"
	}
	wanted := cfg.Limits.Requests
	if fit >= wanted {
		return
	}
	level := slog.LevelWarn
	if wanted == config.DefaultRequests && fit >= plenty {
		level = slog.LevelInfo
	}
	p.log.Log(context.Background(), level, "limits.requests does not fit, so requests get 503 sooner; for more, "+remedy,
		"requests", wanted, "fit", fit, "open_files", c.descriptors, "memory", limit.String())
}
