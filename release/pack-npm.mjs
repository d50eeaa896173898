// node pack-npm.mjs STAGE PLATFORM OUT: packs the `a2ax` launcher, and the package that holds one platform's binary.
import { execSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const PLATFORMS = ['linux-x64', 'linux-arm64', 'darwin-x64', 'darwin-arm64', 'win32-x64'];
const LAUNCHER = fileURLToPath(new URL('../packages/node', import.meta.url));

const [stage, platform, out] = process.argv.slice(2);
const launcher = JSON.parse(readFileSync(join(LAUNCHER, 'package.json'), 'utf8'));
const { version, license } = launcher;

/**
 * Packs a copy of some folders' files under a manifest.
 * @param {Record<string, string>} folders The source of each folder of the package.
 * @param {object} manifest
 */
function pack(folders, manifest) {
  const cwd = mkdtempSync(join(tmpdir(), 'a2ax-pack-'));
  try {
    for (const [folder, source] of Object.entries(folders)) {
      cpSync(source, join(cwd, folder), { recursive: true, filter: (path) => basename(path) !== 'node_modules' });
    }
    writeFileSync(join(cwd, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`);
    execSync('npm pack --silent --ignore-scripts', { cwd, env: { ...process.env, npm_config_pack_destination: out } });
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

// They are not in the checkout's manifest, whose install would look for them in a registry.
const optionalDependencies = Object.fromEntries(PLATFORMS.map((each) => [`@a2ax/cli-${each}`, version]));
pack({ '.': LAUNCHER }, { ...launcher, optionalDependencies });

const [os, cpu] = platform.split('-');
pack(
  { '.': join(stage, 'share/doc/a2ax'), bin: join(stage, 'bin') },
  {
    name: `@a2ax/cli-${platform}`,
    version,
    description: `The a2ax binary for ${platform}`,
    license,
    os: [os],
    cpu: [cpu],
    libc: os === 'linux' ? ['glibc'] : undefined,
    preferUnplugged: true,
  },
);
