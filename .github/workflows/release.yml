name: Release

on:
  push:
    tags: ['v[0-9]*']

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.os }}
    # Debian 12's C library is older than the runner's, so the binary also starts on Ubuntu 22.04 and RHEL 9.
    container: ${{ startsWith(matrix.os, 'ubuntu') && 'rust:1.95-bookworm' || '' }}
    env:
      AWS_LC_SYS_PREBUILT_NASM: 1
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # In a container the checkout has another owner, and `a2ax version` would lack its commit.
      - run: git config --global --add safe.directory "$PWD"
        shell: bash
      - run: cargo build --release --locked --package a2ax-cli
      - run: release/pack target/release dist
        shell: bash
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist/*

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          cp release/install.sh dist
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes-file CHANGELOG.md dist/*
