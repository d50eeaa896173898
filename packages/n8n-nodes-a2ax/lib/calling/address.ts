// Where an agent is, and where its credential may go.

const WILDCARD = /^(0\.0\.0\.0|\[::\])$/;
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

export function parseUrl(text: string, label: string): URL {
  const url = URL.parse(text.trim());
  if (!url || !['http:', 'https:'].includes(url.protocol)) {
    throw new Error(`The ${label} must start with http:// or https://.`);
  }
  return url;
}

/** A URL for a message: its user, password and query may hold secrets. */
export function shown(url: URL): string {
  return url.origin + url.pathname;
}

/** The places to look for a card, in order. The last is the URL itself, which may be a card's own address. */
export function cardLocations(base: URL): URL[] {
  if (base.pathname.endsWith('.json')) return [base];
  const below = (name: string): URL => {
    const url = new URL(base);
    url.pathname = `${base.pathname.replace(/\/$/, '')}/.well-known/${name}`;
    return url;
  };
  return [below('agent-card.json'), below('agent.json'), base];
}

/** Agents in containers often advertise the address that they listen on, which means nothing from outside. */
export function reachable(advertised: string | undefined, base: URL): URL {
  const url = new URL(advertised ?? '', base);
  if (LOOPBACK.test(url.hostname) && LOOPBACK.test(base.hostname)) {
    url.hostname = base.hostname;
  } else if (LOOPBACK.test(url.hostname) || WILDCARD.test(url.hostname)) {
    Object.assign(url, { protocol: base.protocol, hostname: base.hostname, port: base.port });
  }
  return url;
}

/** A secret goes to the host that the user named, on any port, and never from https down to http. */
export function assertMayReceiveSecret(url: URL, named: URL): void {
  if (url.hostname === named.hostname && (url.protocol === 'https:' || named.protocol === 'http:')) return;
  throw new Error(
    `The credential is for ${named.origin}, so it was not sent to ${url.origin}. ` +
      "If you trust that address, make it the credential's Agent URL.",
  );
}
