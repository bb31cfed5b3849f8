# From the repository's root:
#   docker build -f docs/deploy/Dockerfile --build-arg VERSION=1.0.0 -t thinkwire .

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/ ./cmd/thinkwire ./cmd/thinkwire-bench

# It has CA certificates, for an https upstream, and no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/ /usr/local/bin/
# A number, because Kubernetes cannot tell from a name that the user is not root.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/thinkwire"]
CMD ["--config", "/etc/thinkwire/proxy.yaml", "--listen", ":8080"]
