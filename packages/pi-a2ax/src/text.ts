// Reading what the user typed, and making an agent's text fit to show.

/** A mistake in a command's arguments. */
export class Usage extends Error {}

/** Takes the first word off. */
export function firstWord(text: string): [word: string, rest: string] {
  const [, word = '', rest = ''] = /^(\S*)\s*(.*)$/s.exec(text.trim()) ?? [];
  return [word, rest];
}

/** Drops quotes that enclose the whole text. */
export function unquoted(text: string): string {
  return (
    /^(?:"([^"]*)"|'([^']*)')$/
      .exec(text)
      ?.slice(1)
      .find((inner) => inner !== undefined) ?? text
  );
}

/** The words, of which there must be `least` to `most`. */
export function wordsOf(text: string, least: number, most = least): string[] {
  const words = (text.match(/"[^"]*"|'[^']*'|\S+/g) ?? []).map(unquoted);
  if (words.length < least || words.length > most) throw new Usage();
  return words;
}

export function agentAndMessage(text: string): [agent: string, message: string] {
  const [agent, rest] = firstWord(text);
  if (!unquoted(rest).trim()) throw new Usage();
  return [agent, unquoted(rest)];
}

/** Takes `--name VALUE` off the end or the start. Elsewhere it is part of the message. */
export function takeFlag(text: string, name: string): [value: string | undefined, rest: string] {
  const flag = `--${name}(?:=|\\s+)((?:[^\\s,]+,\\s*)*[^\\s,]+)`;
  const found = new RegExp(`(?<!\\S)${flag}$`).exec(text.trim()) ?? new RegExp(`^${flag}`).exec(text.trim());
  if (!found) return [undefined, text.trim()];
  return [
    unquoted(found[1] ?? ''),
    (found.input.slice(0, found.index) + found.input.slice(found.index + found[0].length)).trim(),
  ];
}

/** Without the characters that steer a terminal or reorder text. */
export function harmless(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, '');
}

/** An agent's name, or its URL without the user, password and query, which may hold secrets. */
export function label(agent: string): string {
  return agent.replace(/[?#].*/s, '').replace(/^(\w+:\/\/)?[^/]*@/, '$1');
}

export function clipped(text: string, most: number, rest: string): string {
  return text.length <= most
    ? text
    : `${text.slice(0, most).toWellFormed()}\n[${text.length - most} more characters${rest}]`;
}
