# From the root of the repository: docker build --file deploy/Dockerfile --tag tarn .
FROM golang:1.26-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN go build -trimpath -tags disable_grpc_modules -ldflags=-s -o /tarn ./cmd/tarn \
    && scripts/licences.sh /tarn >/THIRD-PARTY-LICENCES

# The column engine needs glibc and libstdc++, which this image has.
FROM debian:trixie-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /tarn /usr/local/bin/tarn
COPY --from=build /THIRD-PARTY-LICENCES /usr/share/doc/tarn/
# A new Docker volume takes the owner of the folder that it covers.
RUN useradd --uid 10001 --user-group --home-dir /var/lib/tarn --shell /usr/sbin/nologin tarn \
    && install --directory --owner tarn --group tarn /var/lib/tarn /var/lib/tarn-objects
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /var/lib/tarn
EXPOSE 5477 8477
ENTRYPOINT ["tarn"]
CMD ["serve", "--data=/var/lib/tarn/data", "--listen=0.0.0.0:5477", "--http=0.0.0.0:8477"]
