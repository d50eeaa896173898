import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { after, before, describe, it } from 'node:test';
import { A2AX, folder, listen, peer, prepare, serveA2ax, twoFreePorts } from '../../../e2e/hosts/support.mjs';
import { litellm, nacos } from './gateways.mjs';
import { lastPrompt, newUser, Pi, printed } from './pi.mjs';

const [py10, js03, fasta06] = await Promise.all(['py10', 'js03', 'fasta06'].map(peer));

/** Gives the suite a pi of its own, with these agents registered. */
function suite(name, agents, cases) {
  describe(name, () => {
    const user = {};
    before(async () => {
      user.pi = new Pi(await newUser());
      for (const [agent, url] of Object.entries(agents)) await user.pi.terminal('agent', 'add', agent, url);
    });
    after(() => user.pi.quit());
    cases(user);
  });
}

const idIn = (text) => /Task ([\w-]{36})/.exec(text)[1];
const stateOf = async (pi, id) => JSON.parse(await pi.terminal('task', 'get', id)).status.state;

/** An agent that answers once its `release` is called. */
async function heldAgent() {
  const mark = join(folder(), 'released');
  const url = await serveA2ax([
    'serve',
    '--no-auth',
    '--store=memory',
    '--',
    'sh',
    '-c',
    'echo begun; until [ -e "$0" ]; do sleep 0.1; done; echo released',
    mark,
  ]);
  return { url, release: () => writeFileSync(mark, '') };
}

suite('the registry', {}, (user) => {
  it('discovers agents, and shares them with the terminal', async () => {
    const { pi } = user;
    assert.match(await pi.type('/a2a-agents'), /No agent is registered/);
    assert.match(await pi.type(`/a2a-discover ${py10}`), /^Registered as \S*py10.*\n.*py10/s);
    assert.match(await pi.type(`/a2a-discover ${py10}/`), /^Registered as \S*py10[^-]*\./);
    await pi.type(`/a2a-discover ${js03} old`);
    assert.match(await pi.type('/a2a-agents'), /\n1 +\S*py10.* up .*\n2 +old +up /);
    assert.equal(JSON.parse(await pi.terminal('agent', 'list')).length, 2);
    assert.equal(await pi.type('/a2a-clear 2'), 'Removed: old');
    assert.equal(JSON.parse(await pi.terminal('agent', 'list')).length, 1);
  });

  it('discovers from Nacos', async () => {
    const { pi } = user;
    const { url } = await nacos('two words', {
      found: js03,
      gone: (await listen((_, response) => response.writeHead(404).end())).url,
    });
    assert.match(await pi.type('/a2a-discover-all'), /nacos.serverAddr/);
    for (const setting of [`serverAddr ${url}`, 'username me', 'password "two words"', 'namespaceId team'])
      await pi.type(`/a2a-config nacos.${setting}`);
    assert.match(await pi.type('/a2a-discover-all'), /^1 of 2 agents answer.\nfound\ngone: /);
    assert.equal(await pi.type('/a2a-send found echo hi'), 'found:\nhi');
    assert.doesNotMatch(await pi.type('/a2a-config'), /two words/);
  });

  it('discovers from the Nacos that is named, and keeps the password for its own', async () => {
    const pi = new Pi(await newUser());
    const own = await nacos('secret', { named: js03 });
    for (const setting of ['username me', 'password secret', 'namespaceId team'])
      await pi.type(`/a2a-config nacos.${setting}`);
    assert.equal(await pi.type(`/a2a-discover-all ${own.url}`), '1 of 1 agents answer.\nnamed');

    await pi.type(`/a2a-config nacos.serverAddr ${own.url}`);
    const paths = [];
    const other = await listen((request, response) => {
      paths.push(request.url);
      response.writeHead(403).end();
    });
    assert.match(await pi.type(`/a2a-discover-all ${other.url}`), /403.*nacos.password/s);
    assert.ok(paths.length > 0 && !paths.some((path) => path.includes('login')), paths.join());
    assert.equal(await pi.type(`/a2a-refresh ${other.url}`), 'Usage: /a2a-refresh');
    await pi.quit();
  });

  it("gives hints in pi's terms", async () => {
    const pi = new Pi(await newUser());
    const locked = await serveA2ax(['mock', '--token', 'me=token-1']);
    const site = await listen((_, response) => response.writeHead(404).end());
    const silent = await listen(() => undefined);
    const gone = `http://127.0.0.1:${await twoFreePorts()}/`;
    const moved = await listen((_, response) => response.end(JSON.stringify({ name: 'moved', url: gone })));
    const hinted = async (command, hint) => {
      const said = await pi.type(command);
      assert.match(said, hint);
      assert.doesNotMatch(said, /\s--?[a-zA-Z]/);
    };
    await pi.type('/a2a-config retryAttempts 0');
    await hinted('/a2a-send nobody hi', /\/a2a-discover URL/);
    await hinted(`/a2a-send ${locked} hi`, /\/a2a-config bearerToken/);
    await hinted(`/a2a-send ${site.url} hi`, /card's own URL/);
    await hinted(`/a2a-send ${moved.url} hi`, /the agent is running/);
    await hinted('/a2a-status nosuch', /\/a2a-pending/);
    await pi.type('/a2a-config timeout 50');
    await hinted(`/a2a-send ${silent.url} hi`, /\/a2a-config timeout/);
    await pi.quit();
  });

  it('discovers from LiteLLM, takes a new key for it, and refreshes', async () => {
    const { pi } = user;
    const names = ['first'];
    const gateway = await litellm('sk-old', names);
    assert.equal(
      await pi.type(`/a2a-discover-all-litellm ${gateway.url} --key sk-old`),
      '1 of 1 agents answer.\nfirst',
    );
    gateway.key = 'sk-new';
    names.push('second');
    assert.equal(
      await pi.type(`/a2a-config bearerToken sk-new ${gateway.url}`),
      `bearerToken is set for ${gateway.url}.`,
    );
    assert.match(await pi.type('/a2a-refresh'), /gone +down.*first +up.*second +up/s);
    assert.equal(await pi.type('/a2a-send second hi'), 'second:\nhello');
  });

  it('forgets every agent and gateway, once the user is sure', async () => {
    const { pi } = user;
    for (const [confirmed, said] of [
      [false, /Nothing was removed/],
      [true, /py10.*found, gone, first, second/],
    ]) {
      const typing = pi.type('/a2a-clear-all');
      (await pi.dialog()).reply({ confirmed });
      assert.match(await typing, said);
    }
    assert.match(await pi.type('/a2a-refresh'), /No agent is registered/);
  });

  it("changes a2ax's settings", async () => {
    const { pi } = user;
    await pi.type(`/a2a-discover ${py10} one`);
    for (const setting of ['timeout 45000', 'retryAttempts 7', 'CACHETTL 1000', 'verifySsl false one']) {
      assert.match(await pi.type(`/a2a-config ${setting}`), /is set/);
    }
    const { timeout, retries, card_ttl, agents } = JSON.parse(await pi.terminal('config', 'show'));
    assert.deepEqual([timeout, retries, card_ttl, agents.one.verify_tls], ['45s', 7, '1s', false]);
    await pi.type('/a2a-config sendAsyncTimeout 90000');
    assert.match(await pi.type('/a2a-config'), /retries = 7.*sendAsyncTimeout = 90000/s);
    assert.match(await pi.type('/a2a-config colour red'), /Unknown key/);
    assert.match(await pi.type('/a2a-config sendTimeout 2m'), /milliseconds/);
  });

  it('gives a credential to one agent, and never to all', async () => {
    const { pi } = user;
    const url = await serveA2ax(['mock', '--token', 'me=token-1', '--key', 'me=key-1']);
    for (const name of ['mine', 'other']) await pi.type(`/a2a-discover ${url} ${name}`);
    assert.match(await pi.type('/a2a-config bearerToken token-1'), /never for all/);
    for (const setting of ['bearerToken token-1', 'apiKey key-1']) {
      assert.doesNotMatch(await pi.type(`/a2a-config ${setting} mine`), /-1/);
      assert.equal(await pi.type('/a2a-send mine echo in'), 'mine:\nin');
      assert.match(await pi.type('/a2a-send other echo in'), /401|credential/);
      await pi.type('/a2a-config defaultScheme none mine');
      assert.match(await pi.type('/a2a-send mine echo in'), /401|credential/);
    }

    const ambient = new Pi({ ...pi.env, A2AX_BEARER: 'token-1' });
    assert.match(await ambient.type('/a2a-send other echo in'), /401|credential/);
    await ambient.quit();
  });

  it("uses the terminal's sign-in", async () => {
    const { pi } = user;
    const issuer = await peer('oidc');
    const url = await serveA2ax(['mock', '--jwt-issuer', issuer, '--jwt-audience', 'urn:desk']);
    await pi.type(`/a2a-discover ${url} desk`);
    assert.match(await pi.type('/a2a-send desk echo in'), /a2ax login AGENT/);

    const browser = join(folder(), 'browser.mjs');
    const person = `const body = JSON.stringify({ url: process.argv[2], person: 'ana' });
      const visited = await fetch('${issuer}/test/visit', { method: 'POST', body });
      await fetch((await visited.json()).redirect);`;
    writeFileSync(browser, person);
    const env = { ...pi.env, BROWSER: `node ${browser}` };
    await prepare(A2AX, ['login', 'desk', '--resource', 'urn:desk'], { env });
    assert.equal(await pi.type('/a2a-send desk echo in'), 'desk:\nin');
    await pi.terminal('logout', 'desk');
    assert.match(await pi.type('/a2a-send desk echo in'), /401/);
  });

  it('lists every command, and prints usage', async () => {
    const { pi } = user;
    const help = await pi.type('/a2a-help');
    pi.send({ type: 'get_commands' });
    const { data } = await pi.next(({ command }) => command === 'get_commands');
    const names = data.commands.map(({ name }) => name).filter((name) => name.startsWith('a2a-'));
    assert.deepEqual(
      help.match(/^\/\S+/gm),
      names.map((name) => `/${name}`),
    );
    assert.equal(names.length, 22);
    for (const [, name] of help.matchAll(/^\/(\S+) [A-Z]{2}/gm))
      assert.match(await pi.type(`/${name}`), new RegExp(`^Usage: /${name} `));
  });

  it('says how to install a missing binary', async () => {
    const without = new Pi({ ...user.pi.env, A2AX_BIN: join(folder(), 'a2ax') });
    assert.match(await without.type('/a2a-agents'), /not found.*cargo install/);
    const { text, isError } = await without.tool('a2a_call', { agent_url: py10, message: 'hi' });
    assert.match(text, /not found.*cargo install/);
    assert.ok(isError);
    await without.quit();
  });
});

suite('sending', { py: py10, js: js03, fasta: fasta06 }, (user) => {
  it('sends by name, number or URL, and shows each kind of outcome', async () => {
    const { pi } = user;
    for (const [typed, said] of [
      ['PY chunks 3', 'py:\n0 1 2 '],
      ['2 "echo quoted | piped"', 'js:\nquoted | piped'],
      [`${fasta06} slow 0.2`, 'fasta:\ndone'],
      ['py say direct', 'py:\ndirect'],
      ["py --help $(id) `id` it's", "py:\n--help $(id) `id` it's"],
      ['py echo \u001b[2Jplain', 'py:\n[2Jplain'],
      ['py echo a\u2028b', 'py:\na\u2028b'],
      ['js file', 'js:\n{"n":1}\n[file: blob.bin]'],
    ]) {
      assert.equal(await pi.type(`/a2a-send ${typed}`), said);
    }
    assert.match(await pi.type('/a2a-send py fail'), /Task [\w-]{36}: failed: \w/);
    assert.match(await pi.type('/a2a-send fasta fail'), /Task [\w-]{36}: failed: \w/);
    assert.match(await pi.type('/a2a-send nobody hi'), /no agent is registered as "nobody"/);
  });

  it('keeps one conversation with each agent', async () => {
    const { pi } = user;
    const context = async () => /^py +(\S+)/m.exec(await pi.type('/a2a-conversations'))?.[1];
    await pi.type('/a2a-new py echo one');
    const first = await context();
    await pi.type('/a2a-send 1 echo two');
    assert.equal(await context(), first);
    assert.equal((await pi.type(`/a2a-list py ${first}`)).match(/completed/g).length, 2);
    await pi.type('/a2a-new py echo three');
    assert.notEqual(await context(), first);
    await pi.type('/a2a-reset py');
    assert.equal(await context(), undefined);
  });

  it('shows progress, and can cancel meanwhile', async () => {
    const { pi } = user;
    pi.send({ type: 'prompt', message: `/a2a-send ${(await heldAgent()).url} go` });
    const { widgetLines } = await pi.next(({ widgetLines }) => /working begun/.test(widgetLines));
    assert.match(await pi.type(`/a2a-cancel ${widgetLines[0].split(' ')[1]}`), /: canceled/);
    await pi.says(/^http.*\n.*canceled/);
  });

  for (const agent of ['py', 'fasta']) {
    it(`opens a dialog for a question from ${agent}`, async () => {
      const typing = user.pi.type(`/a2a-send ${agent} ask`);
      const { title, reply } = await user.pi.dialog();
      assert.equal(title, `${agent} asks: what next?`);
      reply({ value: '--this' });
      assert.equal(await typing, `${agent}:\ngot --this`);
    });
  }

  it('leaves a dismissed question open, for the terminal or for later', async () => {
    const { pi } = user;
    let typing = pi.type('/a2a-send js ask');
    (await pi.dialog()).reply({ cancelled: true });
    const id = idIn(await typing);
    assert.match(await pi.type('/a2a-pending'), new RegExp(`${id.slice(0, 8)} +js +input-required .* ask`));
    assert.match(await pi.type(`/a2a-status ${id.slice(0, 8)}`), /input-required: what next\?/);
    assert.equal(JSON.parse(await pi.terminal('approvals', 'list')).length, 1);

    typing = pi.type(`/a2a-resubscribe ${id}`);
    const { reply } = await pi.dialog();
    await pi.terminal('task', 'reply', id, 'the terminal');
    reply({ value: 'too late' });
    assert.match(await typing, /^Your decision was not taken: .*:\ngot the terminal$/s);
    assert.match(await pi.type(`/a2a-status ${id} js`), /got the terminal/);
  });

  it('gives no answer to a question that has replaced the one shown', async () => {
    const { pi } = user;
    const heard = [];
    let question = 'read the file?';
    const { url } = await listen(async (request, response) => {
      response.setHeader('content-type', 'application/json');
      if (request.method === 'GET') return response.end(JSON.stringify({ name: 'two', url, protocolVersion: '0.3.0' }));
      const { id, params } = await json(request);
      if (params.message?.taskId) heard.push([question, params.message.parts[0].text]);
      const message = {
        kind: 'message',
        messageId: question,
        role: 'agent',
        parts: [{ kind: 'text', text: question }],
      };
      const status = heard.length > 0 ? { state: 'completed' } : { state: 'input-required', message };
      response.end(JSON.stringify({ jsonrpc: '2.0', id, result: { kind: 'task', id: 't2', contextId: 'c', status } }));
    });
    const typing = pi.type(`/a2a-send ${url} go`);
    const first = await pi.dialog();
    // As after an answer in a hub's dashboard, of which this machine knows nothing.
    question = 'delete the file?';
    first.reply({ value: 'yes' });
    const second = await Promise.race([pi.dialog(), typing]);
    assert.deepEqual(heard, []);
    assert.match(second.title, /delete the file/);
    second.reply({ value: 'no' });
    await typing;
    assert.deepEqual(heard, [['delete the file?', 'no']]);
  });

  it("shows no secret of an agent's URL, to the user or the model", async () => {
    const { pi } = user;
    const plain = await serveA2ax(['mock']);
    const url = `${plain.replace('//', '//me:secret@')}?key=secret`;
    const typing = pi.type(`/a2a-send ${url} ask`);
    const { title, reply } = await pi.dialog();
    const { widgetLines } = await pi.next(({ widgetLines }) => widgetLines);
    reply({ value: 'it' });
    assert.equal(await typing, `${plain}:\ngot it`);
    const sent = await pi.type(`/a2a-send-async ${url} slow 600`);
    await pi.terminal('task', 'cancel', `--agent=${url}`, idIn(sent));
    const announced = await pi.says(/, task .*canceled/s);
    for (const text of [title, widgetLines[0], sent, announced, await pi.type('/a2a-conversations')]) {
      assert.ok(text.includes(plain) && !text.includes('secret'), text);
    }
  });

  it("puts no secret of an agent's URL on a command line", async () => {
    const [A2AX_BIN, LOG] = ['a2ax', 'log'].map((name) => join(folder(), name));
    writeFileSync(A2AX_BIN, '#!/bin/sh\necho "$*" >>"$LOG"\nexec "$REAL" "$@"', { mode: 0o700 });
    const pi = new Pi({ ...(await newUser()), A2AX_BIN, LOG, REAL: A2AX });
    const url = `${await serveA2ax(['mock'])}?key=secret`;
    const typing = pi.type(`/a2a-send ${url} ask`);
    (await pi.dialog()).reply({ value: 'it' });
    assert.match(await typing, /got it$/);
    assert.match(await pi.type(`/a2a-list ${url}`), /completed/);
    assert.match(await pi.type(`/a2a-discover ${url} named`), /^Registered as named/);
    assert.match(await pi.type(`/a2a-discover ${url}`), /^Registered as /);
    assert.equal(await pi.type('/a2a-send named echo hi'), 'named:\nhi');
    await pi.quit();
    const log = readFileSync(LOG, 'utf8');
    assert.ok(log.includes('task reply') && !log.includes('secret'), log);
  });

  it('broadcasts, and keeps the answers when one agent fails', async () => {
    const said = await user.pi.type('/a2a-broadcast echo to all --agents fasta, nobody,1');
    assert.match(said, /^fasta:\nto all\nnobody:\nno agent is registered.*\npy:\nto all$/s);
  });

  it('chains through a question, and stops at a failure', async () => {
    const { pi } = user;
    const typing = pi.type('/a2a-chain py ask | js "echo {previous} | $&" | fasta echo <{previous}>');
    (await pi.dialog()).reply({ value: '$1' });
    assert.match(await typing, /\nfasta, step 3 of 3:\n<got \$1 \| \$&>$/);
    assert.match(
      await pi.type('/a2a-chain py fail | js echo never'),
      /^py, step 1 of 2:\n.*failed.*\nThe chain stopped at step 1.$/,
    );
    assert.match(await pi.type('/a2a-chain py echo never | nobody'), /^no agent is registered/);
  });
});

suite('tasks in the background', { py: py10 }, (user) => {
  it('announces an end, once, after a restart too', async () => {
    const { url, release } = await heldAgent();
    const id = idIn(await user.pi.type(`/a2a-send-async ${url} go`));
    assert.match(await user.pi.type('/a2a-pending'), new RegExp(id.slice(0, 8)));
    await user.pi.quit();
    release();
    await user.pi.terminal('task', 'get', '--wait', id);

    user.pi = new Pi(user.pi.env);
    assert.match(await user.pi.says(new RegExp(`task ${id}:`)), /begun\nreleased/);
    await user.pi.quit();

    user.pi = new Pi(user.pi.env);
    const next = await heldAgent();
    user.pi.send({ type: 'prompt', message: `/a2a-send-async ${next.url} go` });
    const nextId = idIn(await user.pi.says(/will be announced/));
    next.release();
    assert.match(await user.pi.says(/, task [\w-]{36}:/), new RegExp(`task ${nextId}:\\nbegun\\nreleased`));
  });

  it('posts a result once if the user follows its task, or looks at it again', async () => {
    const pi = new Pi(await newUser());
    const followed = await heldAgent();
    const id = idIn(await pi.type(`/a2a-send-async ${followed.url} go`));
    const following = pi.type(`/a2a-resubscribe ${id.slice(0, 30)}`);
    await pi.next(({ widgetLines }) => /working begun/.test(widgetLines));
    followed.release();
    assert.match(await following, /begun\nreleased/);

    const announced = await heldAgent();
    const other = idIn(await pi.type(`/a2a-send-async ${announced.url} go`));
    announced.release();
    await pi.says(new RegExp(`task ${other}:`));
    assert.match(await pi.type('/a2a-resubscribe last'), /begun\nreleased/);

    pi.send({ type: 'get_messages' });
    const { data } = await pi.next(({ command }) => command === 'get_messages');
    const posted = data.messages.map(({ content }) => /[\w-]{36}/.exec(content)[0]);
    assert.deepEqual(posted, [id, other]);
    await pi.quit();
  });

  it('still announces a task whose question the user has left open twice', async () => {
    const { pi } = user;
    const id = idIn(await pi.type('/a2a-send-async py ask'));
    (await pi.dialog()).reply({ cancelled: true });
    await pi.says(/input-required/);
    const following = pi.type(`/a2a-resubscribe ${id}`);
    (await pi.dialog()).reply({ cancelled: true });
    await following;
    await pi.terminal('task', 'reply', id, 'later');
    assert.equal(await pi.says(/got/), `py, task ${id}:\ngot later`);
  });

  it('asks, and announces an answer that was given in the terminal', async () => {
    const { pi } = user;
    const id = idIn(await pi.type('/a2a-send-async py ask'));
    (await pi.dialog()).reply({ cancelled: true });
    await pi.says(/input-required/);
    const [approval] = JSON.parse(await pi.terminal('approvals', 'list'));
    await pi.terminal('approvals', 'approve', approval.id, 'yes');
    assert.equal(await pi.says(/got/), `py, task ${id}:\ngot yes`);
  });

  it('reports a task that it cannot follow, and tries again', async () => {
    let admitting = false;
    const { url } = await listen(async (request, response) => {
      response.setHeader('content-type', 'application/json');
      if (request.method === 'GET')
        return response.end(JSON.stringify({ name: 'locked', url, protocolVersion: '0.3.0' }));
      const { id, method } = await json(request);
      if (method === 'tasks/get' && !admitting) return response.writeHead(403).end();
      const status = { state: admitting ? 'rejected' : 'working' };
      response.end(JSON.stringify({ jsonrpc: '2.0', id, result: { kind: 'task', id: 't1', contextId: 'c', status } }));
    });
    await user.pi.type(`/a2a-send-async ${url} go`);
    await user.pi.says(/task t1 cannot be followed for now: .*403/);
    admitting = true;
    await user.pi.says(/Task t1: rejected/);
  });

  it('goes on in the background after the timeout', async () => {
    // Starts a2ax's deadline only once the task is named, however long that takes.
    const script = `#!/bin/sh
      [ "$5" = stream ] || exec "$REAL" "$@"
      "$REAL" -o reading send --async "$6" - && exec "$REAL" -o reading "$4" task subscribe last`;
    const A2AX_BIN = join(folder(), 'a2ax');
    writeFileSync(A2AX_BIN, script, { mode: 0o700 });
    const pi = new Pi({ ...(await newUser()), A2AX_BIN, REAL: A2AX });
    const { url, release } = await heldAgent();
    await pi.type('/a2a-config sendTimeout 1');
    assert.match(await pi.type(`/a2a-send ${url} go`), /No result within 1 ms.\nTask [\w-]{36} goes on/);
    release();
    await pi.says(/begun\nreleased/);
    await pi.quit();
  });
});

suite('the tools', { py: py10, js: js03 }, (user) => {
  it('a2a_call gives the model the answer, or an error', async () => {
    const { pi } = user;
    assert.deepEqual(await pi.tool('a2a_call', { agent_url: fasta06, message: 'chunks 3' }), {
      text: '0 1 2 ',
      isError: false,
    });
    await pi.next(
      ({ type, message }) => type === 'message_end' && message.content[0]?.text === 'The tool said: 0 1 2 ',
    );
    const { text, isError } = await pi.tool('a2a_call', { agent_url: 'py', message: 'fail' });
    assert.match(text, /: failed/);
    assert.ok(isError);
  });

  it("the model is told the agents' names, and can ask what they do", async () => {
    const { pi } = user;
    await pi.terminal('agent', 'add', 'newcomer', await serveA2ax(['mock']));
    await pi.tool('a2a_call', { agent_url: 'py', message: 'echo hi' });
    assert.match(lastPrompt.text, /registered A2A agents[^.]*: py, js, newcomer\./);
    assert.doesNotMatch(lastPrompt.text, /Does what the text says/);
    const { text } = await pi.tool('a2a_agents', {});
    assert.match(text, /"name":"newcomer","status":"up","description":"Does what the text says/);
  });

  it('a2a_call hands a question back if there is no user to ask', async () => {
    const order = JSON.stringify({ tool: 'a2a_call', arguments: { agent_url: 'js', message: 'ask' } });
    assert.match(await printed(user.pi.env, order), /^The tool said: Task \S+: input-required: what next\?/);
  });

  it('a2a_call bounds a long answer', async () => {
    const { text } = await user.pi.tool('a2a_call', {
      agent_url: await serveA2ax(['mock']),
      message: 'burst 1000 100',
    });
    assert.match(text.slice(50_000), /^\n\[50000 more characters; `a2ax task get -o text [\w-]{36}`/);
  });

  it('a2a_parallel asks the user one question at a time', async () => {
    const { pi } = user;
    const calling = pi.tool('a2a_parallel', { agent_urls: ['js', py10, 'nobody'], message: 'ask' });
    for (let count = 0; count < 2; count += 1) {
      const { title, reply } = await pi.dialog();
      reply({ value: `for ${title.split(' ')[0]}` });
    }
    const { text, isError } = await calling;
    const [js, py, nobody] = JSON.parse(text);
    assert.deepEqual(
      [js, py, isError],
      [{ agent: 'js', text: 'got for js' }, { agent: 'py', text: 'got for py' }, false],
    );
    assert.match(nobody.error, /no agent is registered/);
  });

  it('a2a_parallel sends once to an agent that is named twice', async () => {
    const { pi } = user;
    const url = await serveA2ax(['mock']);
    await pi.terminal('agent', 'add', 'counter', url);
    const { text } = await pi.tool('a2a_parallel', { agent_urls: ['counter', url], message: 'count' });
    assert.deepEqual(JSON.parse(text), [{ agent: 'counter', text: '1' }]);
  });

  it('progress streams, and an abort cancels every task', async () => {
    const { pi } = user;
    const calling = pi.tool('a2a_parallel', { agent_urls: ['py', 'js'], message: 'slow 600', timeout: 600_000 });
    const { partialResult } = await pi.next(
      ({ partialResult }) => partialResult?.content[0].text.match(/working/g)?.length === 2,
    );
    pi.send({ type: 'abort' });
    await calling;
    for (const line of partialResult.content[0].text.split('\n'))
      assert.equal(await stateOf(pi, line.split(' ')[1]), 'TASK_STATE_CANCELED');
  });

  it('an abort at a question cancels too', async () => {
    const { pi } = user;
    const calling = pi.tool('a2a_call', { agent_url: 'py', message: 'ask' });
    await pi.dialog();
    pi.send({ type: 'abort' });
    await calling;
    assert.equal(await stateOf(pi, 'last'), 'TASK_STATE_CANCELED');
  });
});
