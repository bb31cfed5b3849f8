VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PREFIX ?= /usr/local
BUILD = CGO_ENABLED=0 go build -trimpath -ldflags "-X main.version=$(VERSION)"
FUZZTIME ?= 30s

.PHONY: build demo test fuzz soak bench interop interop-quick interop-engines interop-differential interop-billing interop-steering interop-tools interop-agents interop-deploy install dist clean

build:
	$(BUILD) -o bin/ ./cmd/...

demo: build
	bin/thinkwire-bench demo --proxy bin/thinkwire

# The race detector needs a C compiler, which not every machine with Go has.
test:
	go test $(if $(filter 1,$(shell go env CGO_ENABLED)),-race) ./...
	go test -run Allocates ./proxy/internal/...

fuzz:
	scripts/fuzz $(FUZZTIME)

soak:
	THINKWIRE_SOAK=100000 go test ./internal/soak -count 1 -timeout 30m -v

bench: build
	bench/side-by-side.sh $(SCENARIOS)

# These install real clients and servers; docs/interop.md says what each needs.
interop: interop-engines interop-differential interop-billing interop-steering interop-tools interop-agents interop-deploy
	interop/clients/run all
	interop/apis/run
	interop/tokenizer/run

interop-quick:
	interop/clients/run quick
	interop/apis/run

interop-engines:
	interop/engines/run $(ENGINES)
	interop/apis/live

interop-differential:
	interop/differential/run $(TARGETS)
	interop/differential/run --observe --count 120 $(or $(TARGETS),vllm sglang dynamo)

interop-billing:
	interop/billing/run

interop-steering:
	interop/steering/run

interop-tools:
	interop/tools/run $(SERVERS)

interop-agents:
	interop/agents/run $(AGENTS)

interop-deploy:
	interop/deploy/run

install: build
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 bin/thinkwire bin/thinkwire-bench "$(DESTDIR)$(PREFIX)/bin"

dist:
	scripts/dist "$(VERSION)"

clean:
	rm -rf bin dist
