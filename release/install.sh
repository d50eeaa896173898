#!/bin/sh
# Installs a released a2ax and its man pages, after checking the archive against its checksum.
#
#   sh install.sh RELEASE [PREFIX]
#
# RELEASE is the https:// address of a release's files, or a folder with them. PREFIX is ~/.local by default.
set -eu

fail() {
  echo "install.sh: $*" >&2
  exit 1
}

[ $# -eq 1 ] || [ $# -eq 2 ] || fail "usage: sh install.sh RELEASE [PREFIX]"
release=${1%/}
prefix=${2:-$HOME/.local}

case "$(uname -s) $(uname -m)" in
  "Linux x86_64") platform=x86_64-unknown-linux-gnu ;;
  "Linux aarch64") platform=aarch64-unknown-linux-gnu ;;
  "Darwin x86_64") platform=x86_64-apple-darwin ;;
  "Darwin arm64") platform=aarch64-apple-darwin ;;
  MINGW*" x86_64" | MSYS*" x86_64") platform=x86_64-pc-windows-msvc ;;
  *) fail "there is no binary for $(uname -sm); build a2ax from source, as its README says" ;;
esac
archive=a2ax-$platform.tar.gz

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
for file in "$archive" "$archive.sha256"; do
  case $release in
    https://*) curl --proto '=https' --fail --silent --show-error --location --output "$work/$file" "$release/$file" ;;
    *://*) fail "a release must come over https, or from a folder" ;;
    *) cp -- "$release/$file" "$work/$file" ;;
  esac || fail "cannot get $file from $release"
done

expected=$(cut -d ' ' -f 1 "$work/$archive.sha256")
actual=$(if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$work/$archive" | cut -d ' ' -f 1)
if [ -z "$actual" ] || [ "$actual" != "$expected" ]; then
  fail "$archive does not match its checksum, so nothing was installed; download it again"
fi

mkdir "$work/files"
tar -xzf "$work/$archive" -C "$work/files"
version=$("$work/files/bin/a2ax" version --short) || fail "the binary does not run here; build a2ax from source"
mkdir -p "$prefix/bin" "$prefix/share"
cp -R "$work/files/share/." "$prefix/share"
# Moved, because a binary that is running cannot be written to.
mv -f "$work/files/bin/"* "$prefix/bin"

echo "Installed a2ax $version in $prefix/bin"
case :$PATH: in
  *:"$prefix/bin":*) ;;
  *) echo "Add that folder to your PATH." ;;
esac
