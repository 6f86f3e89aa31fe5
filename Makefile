# `make` builds bin/hpad. The README describes the other targets.
ON ?= process
E2E ?= .

.PHONY: build test e2e lint demo shop

build:
	CGO_ENABLED=0 go build -o bin/hpad ./cmd/hpad

test:
	go test $(TESTFLAGS) ./...

# Everything is built first, since nothing can be fetched from inside the namespaces.
e2e: build shop
	CGO_ENABLED=0 go build -o bin/e2e/workload ./e2e/workload
	CGO_ENABLED=0 go test -c -tags e2e -o bin/e2e/e2e.test ./e2e
	cd e2e && PATH="$(CURDIR)/bin:$(CURDIR)/bin/e2e:$$PATH" ./isolate e2e.test -test.v -test.parallel 6 -test.timeout 15m -test.run '$(E2E)'

lint:
	go vet -tags e2e ./...
	GOOS=darwin go vet ./cmd/...
	golangci-lint run

demo: build shop
	examples/demo/run $(ON)

shop:
	CGO_ENABLED=0 go build -o bin/demo/shop ./examples/demo/shop
