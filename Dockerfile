# One image for the webhook, the reconciler and the bootstrap Job.
FROM rust:1.96.0-bookworm AS build
WORKDIR /src
COPY . .
RUN rustup component add clippy rustfmt && rustup target add wasm32-unknown-unknown \
 && make annotated-policy.wasm \
 && cargo build --locked --release --package vipam-cli --package vipam-webhook

# The bootstrap Job needs a shell.
FROM debian:bookworm-slim
COPY --from=build /src/target/release/vipam /src/target/release/vipam-webhook /usr/local/bin/
COPY --from=build /src/annotated-policy.wasm /usr/share/vipam/policy.wasm
USER 65532:65532
ENTRYPOINT ["vipam"]
