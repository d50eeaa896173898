import { readFileSync } from 'node:fs';

// One list for Rust and npm.
const policy = readFileSync(new URL('../../deny.toml', import.meta.url), 'utf8');
const [, list] = policy.match(/^\[licenses\][^]*?^allow = \[([^\]]*)\]/m);
const ALLOWED = [...list.matchAll(/"([^"]+)"/g)].map(([, name]) => name);

/**
 * Throws unless deny.toml allows each one's licence. Of SPDX's expressions, only a plain choice can pass.
 * @param {{ name: string, version: string, license?: unknown }[]} packages
 * @returns {void}
 */
export function requireAllowed(packages) {
  const refused = packages.filter(({ license }) => {
    const choices = typeof license === 'string' && !license.includes(' AND ') ? license.split(/[()]| OR /) : [];
    return !choices.some((choice) => ALLOWED.includes(choice));
  });
  const lines = refused.map(({ name, version, license }) => `${name}@${version}: ${JSON.stringify(license ?? null)}`);
  if (lines.length > 0) throw new Error(`deny.toml does not allow these licences:\n${lines.join('\n')}`);
}
