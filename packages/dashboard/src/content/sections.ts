/** A stretch of Markdown that can be drawn by itself. One that is too long to parse on every chunk is plain. */
export interface Section {
  text: string;
  plain: boolean;
}

const LEAST = 2000;
const MOST = 32_000;
const PLAIN_SLICE = 4000;

/**
 * Cuts Markdown between its top-level blocks. As text is appended only the last section changes, so a
 * stream of any length costs the same for each chunk.
 */
export function sections(text: string): Section[] {
  const found: Section[] = [];
  let [start, fence] = [0, ''];
  const cut = (end: number): void => {
    const stretch = text.slice(start, end);
    found.push(...(stretch.length > MOST ? slices(stretch) : [{ text: stretch, plain: false }]));
    start = end;
  };
  for (const { 0: match, 1: marks, 2: rest, index } of text.matchAll(/^ {0,3}(`{3,}|~{3,})(.*)|\n\r?\n(?=\S)/gm)) {
    if (!marks) {
      if (!fence && index - start >= LEAST) cut(index + match.length);
    } else if (!fence) {
      if (marks[0] === '~' || !rest?.includes('`')) fence = marks;
    } else if (marks.startsWith(fence) && !rest?.trim()) fence = '';
  }
  cut(text.length);
  return found;
}

/** Cuts text into slices that are laid out apart, at a line's end or a space where there is one. */
export function slices(text: string): Section[] {
  const found: Section[] = [];
  for (let start = 0; start < text.length;) {
    let slice = text.slice(start, start + PLAIN_SLICE);
    if (slice.length === PLAIN_SLICE) {
      const gap = slice.lastIndexOf('\n') + 1 || slice.lastIndexOf(' ') + 1;
      slice = gap ? slice.slice(0, gap) : slice.replace(/[\ud800-\udbff]$/, '');
    }
    found.push({ text: slice, plain: true });
    start += slice.length;
  }
  return found;
}
