FROM rust:1-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY crates crates
RUN cargo build --release --locked --package a2ax-cli --bin a2ax

# Debian, so that there is a shell to debug with and for agents that are programs.
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl tini \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 a2ax \
    && useradd --uid 10001 --gid a2ax --no-create-home --home-dir /var/lib/a2ax a2ax \
    && install --directory --owner a2ax --group a2ax --mode 0700 /var/lib/a2ax
COPY --from=build /source/target/release/a2ax /usr/local/bin/a2ax

# A number, or Kubernetes cannot tell that it is not root.
USER 10001:10001
ENV A2AX_HOME=/var/lib/a2ax
WORKDIR /var/lib/a2ax
VOLUME /var/lib/a2ax
EXPOSE 8080
# tini passes signals on, and reaps what served programs leave behind.
ENTRYPOINT ["tini", "--", "a2ax"]
CMD ["serve", "--listen", "0.0.0.0:8080", "--config", "/etc/a2ax/a2ax.toml"]
