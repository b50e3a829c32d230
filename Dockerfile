ARG GO_IMAGE=golang:1.26
ARG BASE_IMAGE=scratch

# The build runs on the builder's own platform, and cross-compiles.
FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
ARG TARGETOS TARGETARCH
WORKDIR /src
# With .git, from which Go takes the version and the commit.
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /replicatord ./cmd/replicatord
RUN mkdir -p /state/relay

FROM $BASE_IMAGE
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /replicatord /usr/bin/replicatord
# For a relay. A new volume takes its owner from the directory that it is mounted on.
COPY --from=build --chown=65532:65532 /state /var/lib/replicatord
USER 65532:65532
EXPOSE 3307 9469 9470
ENTRYPOINT ["/usr/bin/replicatord"]
CMD ["--help"]
