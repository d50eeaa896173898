// Nothing here is about bundling. By default Next.js looks up its own security advisories, and a test calls no outside host.
export default { experimental: { agentUpgrade: false } };
