VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PREFIX ?= /usr/local
BUILD = CGO_ENABLED=0 go build -trimpath -ldflags "-X main.version=$(VERSION)"

.PHONY: build demo test bench install dist clean

build:
	$(BUILD) -o bin/ ./cmd/...

demo: build
	bin/thinkwire-bench demo --proxy bin/thinkwire

# The race detector needs a C compiler, which not every machine with Go has.
test:
	go test $(if $(filter 1,$(shell go env CGO_ENABLED)),-race) ./...

bench: build
	bench/side-by-side.sh $(SCENARIOS)

install: build
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 bin/thinkwire bin/thinkwire-bench "$(DESTDIR)$(PREFIX)/bin"

dist:
	scripts/dist "$(VERSION)"

clean:
	rm -rf bin dist
