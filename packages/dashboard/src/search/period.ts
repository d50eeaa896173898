// The stretch of time that a search covers. The address holds it as instants, so a link means the same tomorrow.

export interface Period {
  since?: string;
  until?: string;
}

/** The start of a day where the user is. */
function midnight(now: Date, daysAgo: number): string {
  return new Date(now.getFullYear(), now.getMonth(), now.getDate() - daysAgo).toISOString();
}

export function namedPeriods(now: Date): Map<string, Period> {
  return new Map<string, Period>([
    ['Any time', {}],
    ['Today', { since: midnight(now, 0) }],
    ['Yesterday', { since: midnight(now, 1), until: midnight(now, 0) }],
    ['Last 7 days', { since: midnight(now, 6) }],
    ['Last 30 days', { since: midnight(now, 29) }],
  ]);
}

export function nameOf(period: Period, now: Date): string | undefined {
  for (const [name, { since, until }] of namedPeriods(now)) {
    if (since === period.since && until === period.until) return name;
  }
  return undefined;
}

/** A time from an address or a field, as the hub takes it. Undefined if it is none. */
export function instant(text: string | null): string | undefined {
  const date = new Date(text ?? '');
  const year = date.getUTCFullYear();
  return year >= 1970 && year < 9999 ? date.toISOString() : undefined;
}

/** An instant as the value of a `datetime-local` field. */
export function fieldValue(at: string | undefined): string {
  if (!at) return '';
  const date = new Date(at);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}
