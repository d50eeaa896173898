/** The hub's messages start in lower case and have no full stop. */
export function sentence(message: string): string {
  return message.replace(/^(?!https?:)./, (first) => first.toUpperCase()).replace(/(?<![.!?…])$/, '.');
}

/** Markdown as one line of text, without its commonest marks. */
export function unmarked(markdown: string): string {
  return markdown.replaceAll(/^#+ |\*\*|`/g, '');
}

export function duration(ms: number): string {
  const seconds = Math.floor(ms / 1000);
  if (seconds < 1) return ms < 1 ? '<1 ms' : `${Math.round(ms)} ms`;
  if (seconds < 60) return `${(Math.floor(ms / 100) / 10).toFixed(1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

export function ago(at: string, now: number): string {
  const seconds = Math.floor((now - Date.parse(at)) / 1000);
  if (seconds < 5) return 'just now';
  if (seconds < 60) return `${seconds} s ago`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
  if (seconds < 86_400) return `${Math.floor(seconds / 3600)} h ago`;
  return new Date(at).toLocaleDateString(undefined, { dateStyle: 'medium' });
}

export function clock(at: string): string {
  return new Date(at).toLocaleTimeString(undefined, { hourCycle: 'h23', timeStyle: 'medium' });
}

export function bytes(size: number): string {
  if (size < 1000) return `${size} B`;
  return size < 1e6 ? `${(size / 1e3).toFixed(1)} kB` : `${(size / 1e6).toFixed(1)} MB`;
}

/** An address that is safe to follow: an agent chose it, so it must be absolute, and no script. */
export function safeUrl(url: string | null): string | undefined {
  return url && /^(https?:\/\/|mailto:)/i.test(url) ? url : undefined;
}
