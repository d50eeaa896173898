// What crates/wasm-codegen exports. `npm run build` writes dist/fleet/codegen-module.js.

export { default, packed, unpack } from './module.js';

/** It throws its reason as text. */
export function generate(card: string, hooks: boolean, importFrom?: string, reactImportFrom?: string): string;
