# One image for the webhook, the reconciler and the bootstrap Job. It has no shell.
#
# scripts/publish.sh makes the same image without a container tool.
# `make image` builds the programs on your machine and hands them in as the stage `files`, so nothing is pulled.
# A plain `docker build .` builds them here.
FROM rust:1.96.0-bookworm AS build
WORKDIR /src
COPY . .
RUN rustup component add clippy rustfmt && rustup target add wasm32-unknown-unknown wasm32-wasip1 \
 && make annotated-policy.wasm \
 && cargo build --locked --release --package vipam-cli --package vipam-webhook \
 && scripts/stage.sh /files target/release/vipam target/release/vipam-webhook \
 && install -D -m 644 annotated-policy.wasm /files/usr/share/vipam/policy.wasm

FROM scratch AS files
COPY --from=build /files /

FROM scratch
COPY --from=files / /
ENV PATH=/usr/local/bin
USER 65532:65532
ENTRYPOINT ["vipam"]
