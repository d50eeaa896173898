// A program for `a2ax serve --json-lines`. `pay MEMO` asks before it calls a tool, and any other message
// asks a plain question. Each says afterwards what it got.

import { readFileSync } from 'node:fs';

const { text, data, files, history, decision } = JSON.parse(readFileSync(0, 'utf8'));
const say = (line) => console.log(JSON.stringify(line));

if (decision?.kind === 'approved') {
  say({ text: `transferred ${JSON.stringify(decision.arguments['1'] ?? 'as asked')}` });
} else if (decision) {
  say({ text: `declined: ${decision.reason}` });
} else if (history.length > 0) {
  say({
    text: ['got', text, ...data.map((value) => JSON.stringify(value)), ...files.map(({ name }) => name)].join(' '),
  });
} else if (text.startsWith('pay ')) {
  // Written out, because no JavaScript number holds this amount.
  const call = `{"name":"transfer","arguments":{"cents":9007199254740993,"memo":${JSON.stringify(text.slice(4))}}}`;
  console.log(`{"confirm":[${call}],"accepts":{"edits":true}}`);
} else {
  say({ ask: 'Accept this quote?' });
}
