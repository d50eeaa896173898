const TIME = new Intl.DateTimeFormat(undefined, { hourCycle: 'h23', timeStyle: 'short' });
const DAY = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });
const DAY_AND_YEAR = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium' });
const COMPACT = new Intl.NumberFormat(undefined, { notation: 'compact', maximumSignificantDigits: 3 });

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

/** A moment as a person would say it: how long ago within the hour, and then the day and the time. */
export function when(at: string, now: number): string {
  const date = new Date(at);
  const seconds = Math.floor((now - date.getTime()) / 1000);
  if (seconds < 5) return 'just now';
  if (seconds < 60) return `${seconds} s ago`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
  const today = new Date(now);
  const yesterday = new Date(today.getFullYear(), today.getMonth(), today.getDate() - 1);
  const time = TIME.format(date);
  if (date.toDateString() === today.toDateString()) return `today ${time}`;
  if (date.toDateString() === yesterday.toDateString()) return `yesterday ${time}`;
  return `${(date.getFullYear() === today.getFullYear() ? DAY : DAY_AND_YEAR).format(date)} ${time}`;
}

export function counted(count: number, one: string, many = `${one}s`): string {
  return `${count.toLocaleString()} ${count === 1 ? one : many}`;
}

export function compact(count: number): string {
  return count < 10_000 ? count.toLocaleString() : COMPACT.format(count);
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
