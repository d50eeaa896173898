name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  all:
    runs-on: ubuntu-latest
    # Debian, because the browser tests use its Chromium, which Ubuntu ships only as a snap.
    container:
      image: rust:1.95-bookworm
      # The fault test mounts a small disk to fill.
      options: --init --cap-add SYS_ADMIN --security-opt apparmor=unconfined
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - name: Prepare
        run: |
          git config --global --add safe.directory "$PWD"
          rustup component add clippy rustfmt
          rustup target add wasm32-unknown-unknown
          apt-get update && apt-get install --yes python3-venv
      - run: .ci/run

  advisories:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          command: check advisories
