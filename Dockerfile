# This gives the same files and settings as `make image`, which needs no container engine.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY pkg pkg
COPY deploy/release/image deploy/release/image
ARG TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 go run ./deploy/release/image -version "$VERSION" -archs "$TARGETARCH" -dist rootfs rootfs

FROM scratch
COPY --from=build /src/rootfs /
ARG VERSION=dev
ARG REVISION
ARG CREATED
LABEL org.opencontainers.image.title="lbhealth"
LABEL org.opencontainers.image.description="Tunes and guards the Octavia health monitors in front of Kubernetes API servers"
LABEL org.opencontainers.image.source="https://github.com/lbhealth/lbhealth"
LABEL org.opencontainers.image.version="$VERSION"
LABEL org.opencontainers.image.revision="$REVISION"
LABEL org.opencontainers.image.created="$CREATED"
USER 65532:65532
ENTRYPOINT ["/lbhealth"]
CMD ["run"]
