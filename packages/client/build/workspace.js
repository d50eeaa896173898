// Lays out the Cargo workspace in which the modules are built, and prints the path of its manifest.
// It is the root's, with crates/wasm/idna in place of the `idna` crate. Cargo cannot patch a crate for one target only.

import { copyFileSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const PATCH = `
[patch.crates-io]
idna = { path = "crates/wasm/idna" }
`;

const root = fileURLToPath(new URL('../../..', import.meta.url));
const folder = join(root, 'target', 'wasm', 'workspace');
const manifest = readFileSync(join(root, 'Cargo.toml'), 'utf8');

mkdirSync(folder, { recursive: true });
// Clippy lints only members.
writeFileSync(join(folder, 'Cargo.toml'), manifest.replace('members = [', '$&"crates/wasm/idna", ') + PATCH);
// Cargo changes this copy for the patch, and keeps every other version.
copyFileSync(join(root, 'Cargo.lock'), join(folder, 'Cargo.lock'));
if (!existsSync(join(folder, 'crates')))
  symlinkSync(join('..', '..', '..', 'crates'), join(folder, 'crates'), 'junction');
console.log(join(folder, 'Cargo.toml'));
