import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { linesFor } from '../src/connect/lines';

/** The arguments that a real shell makes of a line, with a function in place of each program. */
function argumentsOf(line) {
  const programs = ['a2ax', 'curl', 'claude'].map((name) => `${name}() { printf '%s\\0' "$@"; }`);
  const env = { ...process.env, HUB_TOKEN: 'a token' };
  const printed = execFileSync('bash', ['-c', [...programs, line].join('\n')], { env, encoding: 'utf8' });
  return printed.split('\0').slice(0, -1);
}

test("an agent's name and the hub's address stay text in every command", () => {
  const hub = "https://hub.example/it's/$HOME/(a)&b;*/";
  const name = 'a\'b "c" $(echo d) `echo e` \\ !f\ng';
  const lines = linesFor(hub, name);
  const agent = `${hub}agents/${encodeURIComponent(name)}/`;

  assert.deepEqual(argumentsOf(lines.Terminal[0].text), ['send', '-u', agent, 'Hello']);
  assert.equal(argumentsOf(lines.Terminal[1].text)[3], hub);
  const send = argumentsOf(lines.A2A[1].text);
  assert.equal(send[0], `${agent}message:send`);
  assert.deepEqual(JSON.parse(send.at(-1)).message.parts, [{ text: 'Hello' }]);
  const chat = argumentsOf(lines['Chat apps'][2].text);
  assert.equal(chat[0], `${hub}v1/chat/completions`);
  assert.equal(JSON.parse(chat.at(-1)).model, name);
  assert.deepEqual(argumentsOf(lines.MCP[1].text).slice(-3), [
    `${hub}mcp`,
    '--header',
    'Authorization: Bearer a token',
  ]);
  assert.equal(JSON.parse(lines.MCP[2].text).mcpServers.hub.url, `${hub}mcp`);
});
