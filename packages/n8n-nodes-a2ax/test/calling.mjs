// The client node against real agents. `host.call` runs it and gives its items.
import assert from 'node:assert/strict';
import { createPublicKey, randomUUID, verify } from 'node:crypto';
import { json as bodyOf, text as textOf } from 'node:stream/consumers';
import { describe, it } from 'node:test';
import { listen, peer } from '../../../e2e/hosts/support.mjs';
import { gate } from './gate.mjs';

const BLOB = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));

export function callingCases(host) {
  const json = async (parameters, rest) => (await host.call(parameters, rest))[0].json;
  const failure = async (parameters, rest) => json(parameters, { ...rest, continueOnFail: true });

  for (const name of ['py10', 'js03', 'fasta06', 'js10']) {
    describe(`the client node and ${name}`, () => {
      const call = async (operation, parameters) => json({ agentUrl: await peer(name), operation, ...parameters });

      it('discovers the card', async () => {
        assert.match((await call('discover')).name, new RegExp(name));
      });

      it('blocks until the task has ended, and gets it again', async () => {
        const sent = await call('send', { text: 'slow 0.3', contextId: `context-${name}` });
        assert.deepEqual([sent.state, sent.text, sent.contextId], ['completed', 'done', `context-${name}`]);
        const got = await call('getTask', { taskId: sent.taskId });
        assert.deepEqual([got.text, got.task.status.state], ['done', 'TASK_STATE_COMPLETED']);
      });

      it('starts a task without blocking, and cancels it', async () => {
        const { state, taskId } = await call('send', { text: 'slow 600', blocking: false });
        assert.match(state, /submitted|working/);
        assert.equal((await call('cancelTask', { taskId })).state, 'canceled');
      });

      it('collects a stream', async () => {
        const { text, state, events, final } = await call('stream', { text: 'chunks 3' });
        assert.deepEqual([text, state], ['0 1 2 ', 'completed']);
        const chunks = events.flatMap(({ artifactUpdate }) => artifactUpdate?.artifact.parts ?? []);
        assert.deepEqual(chunks, [{ text: '0 ' }, { text: '1 ' }, { text: '2 ' }]);
        assert.equal(final.statusUpdate.status.state, 'TASK_STATE_COMPLETED');
      });

      for (const operation of ['send', 'stream']) {
        it(`answers a question by ${operation}`, async () => {
          const { state, text, taskId, contextId } = await call(operation, { text: 'ask' });
          assert.deepEqual([state, text], ['input-required', 'what next?']);
          assert.equal((await call(operation, { text: 'this', taskId, contextId })).text, 'got this');
        });
      }

      it('gives files as binary data', async () => {
        const [item] = await host.call({ agentUrl: await peer(name), operation: 'send', text: 'file' });
        assert.deepEqual(item.files.data.bytes, BLOB);
        assert.deepEqual(item.json.data, [{ n: 1 }]);
        assert.equal(item.json.task.artifacts[0].parts[0].raw, undefined);
      });

      it('fails when the task does', async () => {
        await assert.rejects(call('send', { text: 'fail' }), /ended as failed/);
        await assert.rejects(call('getTask', { taskId: 'no-such-task' }), /not found/i);
      });
    });
  }

  describe('the client node', () => {
    const send = { operation: 'send', text: 'echo in' };

    it('takes a direct message', async () => {
      for (const operation of ['send', 'stream']) {
        const { text, message, taskId } = await json({ agentUrl: await peer('py10'), operation, text: 'say hi' });
        assert.deepEqual([text, message.role, taskId], ['hi', 'ROLE_AGENT', undefined]);
      }
    });

    it('leaves a stream that the agent holds open at a pause', async () => {
      assert.equal(
        (await json({ agentUrl: await peer('js10'), operation: 'stream', text: 'auth' })).state,
        'auth-required',
      );
    });

    it('gets the whole answer after a cut stream, and sends once', async () => {
      const { url, seen } = await gate(await peer('py10'), { cutAfter: '"3 "' });
      const { text, events, final } = await json({ agentUrl: url, operation: 'stream', text: 'chunks 8' });
      assert.deepEqual([text, final.statusUpdate.status.state], ['0 1 2 3 4 5 6 7 ', 'TASK_STATE_COMPLETED']);
      const chunks = events.flatMap(({ artifactUpdate }) => artifactUpdate?.artifact.parts ?? []);
      assert.equal(chunks.map((part) => part.text).join(''), text);
      assert.equal(seen.filter(({ rpc }) => rpc?.startsWith('Send')).length, 1);
    });

    it('joins a stream of messages, and takes neither a cut nor an empty one for an answer', async () => {
      const streaming = async (words, ending) => {
        const { url } = await listen(({ method }, response) => {
          if (method === 'GET')
            return response.end(JSON.stringify({ name: 'tokens', capabilities: { streaming: true } }));
          const results = words.map((text) => ({
            kind: 'message',
            messageId: text,
            role: 'agent',
            parts: [{ kind: 'text', text }],
          }));
          response.writeHead(200, { 'content-type': 'text/event-stream' });
          const events = results.map((result) => `data: ${JSON.stringify({ jsonrpc: '2.0', id: 1, result })}\n\n`);
          response.write(`: open\n\n${events.join('')}`, () => response[ending]());
        });
        return failure({ agentUrl: url, operation: 'stream', text: 'go' });
      };
      assert.equal((await streaming(['one ', 'two'], 'end')).text, 'one two');
      assert.match((await streaming(['one '], 'destroy')).error, /abort/);
      assert.match((await streaming([], 'end')).error, /outcome is unknown.*ended before its first event/);
    });

    describe('with an agent that keeps nothing of what it streams', () => {
      const ids = { taskId: 't', contextId: 'c' };
      const parts = (text) => [{ kind: 'text', text }];
      const task = (state) => ({ kind: 'task', id: 't', contextId: 'c', status: { state } });
      const status = (state, message) => ({ kind: 'status-update', ...ids, status: { state, message }, final: false });
      const chunk = { kind: 'artifact-update', ...ids, artifact: { artifactId: 'a', parts: parts('one') } };

      /** Without `ends`, the agent holds the stream open. */
      async function streaming(results, { ends = false, kept = task('completed') } = {}) {
        const { url } = await listen(async (request, response) => {
          if (request.method === 'GET')
            return response.end(JSON.stringify({ name: 'forgetful', capabilities: { streaming: true } }));
          const { id, method } = await bodyOf(request);
          const reply = (result) => JSON.stringify({ jsonrpc: '2.0', id, result });
          if (method === 'tasks/get') return response.end(reply(kept));
          response.writeHead(200, { 'content-type': 'text/event-stream' });
          response[ends ? 'end' : 'write'](results.map((result) => `data: ${reply(result)}\n\n`).join(''));
        });
        return failure({ agentUrl: url, operation: 'stream', text: 'go' });
      }

      it('keeps the output that a closing snapshot lacks', async () => {
        assert.equal((await streaming([task('working'), chunk, task('completed')], { ends: true })).text, 'one');
      });

      it('keeps what the agent last said while it worked', async () => {
        const message = { kind: 'message', messageId: 'm', role: 'agent', parts: parts('it is 4') };
        assert.equal((await streaming([status('working', message), status('completed')])).text, 'it is 4');
      });

      it('fails if the stream ends early, with the output so far', async () => {
        const { error, details } = await streaming([task('working'), chunk], { ends: true });
        assert.match(String(error), /output may be incomplete\.$/);
        assert.equal(details.text, 'one');
      });

      it('takes no last chunk for the whole, but a rewritten draft', async () => {
        const more = { ...chunk, append: true, artifact: { artifactId: 'a', parts: parts(' two') } };
        const holding = (text) => ({ ...task('completed'), artifacts: [{ artifactId: 'a', parts: parts(text) }] });
        const streamed = [task('working'), chunk, more];
        assert.equal((await streaming([...streamed, holding(' two')], { ends: true })).text, 'one two');
        const { error, details } = await streaming(streamed, { ends: true, kept: holding(' three') });
        assert.match(String(error), /output may be incomplete\.$/);
        assert.equal(details.text, 'one two');
        assert.equal((await streaming([task('working'), chunk], { ends: true, kept: holding('1') })).text, '1');
      });

      it('leaves a stream that is held open after a snapshot of an end or a pause', async () => {
        for (const state of ['completed', 'auth-required']) assert.equal((await streaming([task(state)])).state, state);
      });
    });

    it('blocks, so that it needs no task to be kept', async () => {
      const { url, seen } = await gate(await peer('py10'));
      assert.equal((await json({ agentUrl: url, operation: 'send', text: 'slow 0.3' })).text, 'done');
      assert.deepEqual(
        seen.flatMap(({ rpc }) => rpc ?? []),
        ['SendMessage'],
      );
    });

    it('joins a file that came in chunks, and numbers only files of bytes', async () => {
      const csv = (text) => ({ raw: btoa(text), filename: 'r.csv', mediaType: 'text/csv' });
      const chunk = (artifactId, part, append) => ({
        artifactUpdate: { taskId: 't', append, artifact: { artifactId, parts: [part] } },
      });
      const results = [
        chunk('note', { text: 'see', filename: 'note.txt' }),
        chunk('table', csv('a,')),
        chunk('table', csv('b'), true),
        { statusUpdate: { taskId: 't', status: { state: 'TASK_STATE_COMPLETED' } } },
      ];
      const { url } = await listen(({ method }, response) => {
        if (method === 'GET')
          return response.end(JSON.stringify({ name: 'files', url, capabilities: { streaming: true } }));
        response.writeHead(200, { 'content-type': 'text/event-stream' });
        response.end(
          results.map((result) => `data: ${JSON.stringify({ jsonrpc: '2.0', id: 1, result })}\n\n`).join(''),
        );
      });
      const [{ json, files }] = await host.call({ ...send, operation: 'stream', agentUrl: url });
      assert.deepEqual(files, { data: { bytes: Buffer.from('a,b'), fileName: 'r.csv', mimeType: 'text/csv' } });
      assert.equal(json.text, 'see');
    });

    describe('with a task that has progress messages', () => {
      const file = (text, filename) => ({ raw: btoa(text), filename, mediaType: 'text/plain' });
      const said = (messageId, parts, role = 'ROLE_AGENT') => ({ messageId, role, parts });

      /** The task is written over several lines, as some agents write JSON. */
      async function itemOf({ progress, output = [], closing }) {
        const task = {
          id: 't',
          history: [said('asked', [{ text: 'go' }], 'ROLE_USER'), said('progress', progress)],
          artifacts: output.map((part, at) => ({ artifactId: `${at}`, parts: [part] })),
          status: { state: 'TASK_STATE_COMPLETED', message: closing && said('closing', closing) },
        };
        const { url } = await listen(({ method }, response) => {
          const reply = method === 'GET' ? { name: 'busy', url } : { jsonrpc: '2.0', id: 1, result: { task } };
          response.setHeader('content-type', 'application/json').end(JSON.stringify(reply, null, 2));
        });
        return (await host.call({ ...send, agentUrl: url }))[0];
      }

      it("numbers the result's files first, whatever else has their name", async () => {
        const { files } = await itemOf({
          progress: [file('preview', 'r.txt')],
          output: [{ text: 'a caption', filename: 'r.txt' }],
          closing: [file('final', 'r.txt')],
        });
        const contents = Object.entries(files).map(([field, { bytes }]) => `${field}: ${bytes}`);
        assert.deepEqual(contents, ['data: final', 'data_1: preview']);
      });

      it('has no text for a result of only data, a file or a link', async () => {
        const progress = [{ text: 'Looking that up.' }];
        const link = { url: 'https://files.example/r.txt', mediaType: 'text/plain' };
        for (const output of [[{ data: { n: 1 } }, { data: { n: 2 } }], [file('words', 'r.txt')], [link]]) {
          assert.equal((await itemOf({ progress, output })).json.text, '');
        }
        assert.equal((await itemOf({ progress })).json.text, 'Looking that up.');
      });
    });

    it('goes on with the other items if told to', async () => {
      const items = [{ say: 'fail' }, { say: 'echo fine' }];
      const parameters = { agentUrl: await peer('py10'), operation: 'send', text: '={{ $json.say }}' };
      const [failed, fine] = await host.call(parameters, { items, continueOnFail: true });
      assert.match(failed.json.error, /ended as failed/);
      assert.equal(failed.json.details.state, 'failed');
      assert.equal(fine.json.text, 'fine');
    });

    it('gives up at its timeout', async () => {
      const { url } = await listen(() => {});
      assert.match(
        (await failure({ ...send, agentUrl: url, options: { timeout: 1 } })).error,
        /No result within 1 seconds/,
      );
    });

    it('says what is wrong with its input', async () => {
      const agentUrl = await peer('py10');
      const empty = await listen((_, response) => response.writeHead(404).end());
      for (const [parameters, message] of [
        [{ ...send, agentUrl: '' }, /agent URL.*http:/],
        [{ ...send, agentUrl: empty.url }, /No agent card at .*agent-card.json: HTTP 404.*Check the agent URL/s],
        [{ ...send, agentUrl, text: '' }, /message is empty/],
        [{ ...send, agentUrl, options: { data: '{oops' } }, /Data option is not JSON/],
      ]) {
        assert.match((await failure(parameters)).error, message);
      }
    });

    it('reaches an agent that advertises a wildcard address, by the address of its card', async () => {
      const editCard = (card) => ({ ...card, protocolVersion: '0.2.5', url: card.url.replace('127.0.0.1', '0.0.0.0') });
      const { url, seen } = await gate(await peer('js03'), { editCard });
      assert.equal((await json({ ...send, agentUrl: ` ${url}/.well-known/agent-card.json ` })).text, 'in');
      assert.equal(`http://${seen.at(-1).headers.host}`, url);
    });

    it('speaks HTTP+JSON to an agent without JSON-RPC', async () => {
      const editCard = (card) => ({
        ...card,
        supportedInterfaces: card.supportedInterfaces.filter(({ url }) => url.endsWith('/rest')),
      });
      const { url, seen } = await gate(await peer('js10'), { editCard });
      assert.equal((await json({ ...send, agentUrl: url })).text, 'in');
      assert.equal(seen.at(-1).url, '/rest/message:send');
    });
  });

  describe('the credential', () => {
    const send = { operation: 'send', text: 'echo in' };

    for (const [credential, header, value] of [
      [{ method: 'bearer', token: ' secret\n' }, 'authorization', 'Bearer secret'],
      [{ method: 'apiKey', apiKey: 'secret' }, 'x-api-key', 'secret'],
      [{ method: 'apiKey', apiKey: 'secret', headerName: 'X-Mine' }, 'x-mine', 'secret'],
    ]) {
      it(`gives the URL and fills ${header}`, async () => {
        const { url } = await gate(await peer('py10'), { admit: (headers) => headers[header] === value });
        assert.equal((await json(send, { credential: { ...credential, baseUrl: url } })).text, 'in');
        const { error } = await failure(send, { credential: { method: 'none', baseUrl: url } });
        assert.match(error, /HTTP 401.*credential/);
      });
    }

    it('goes to no other host, whether the node, a redirect or a card names it', async () => {
      const onLocalhost = (text) => text.replaceAll('127.0.0.1', 'localhost');
      const other = await gate(await peer('py10'), {
        editCard: (card) => JSON.parse(onLocalhost(JSON.stringify(card))),
      });
      const redirecting = await listen(({ url }, response) =>
        response.writeHead(307, { location: onLocalhost(other.url) + url }).end(),
      );
      const credential = { method: 'bearer', token: 'secret', baseUrl: redirecting.url };
      const unbound = { credential: { ...credential, baseUrl: '' } };
      assert.match((await failure({ ...send, agentUrl: other.url }, unbound)).error, /not sent.*Agent URL/);
      const named = await failure({ ...send, agentUrl: onLocalhost(other.url) }, { credential });
      assert.match(named.error, /not sent to http:\/\/localhost/);
      assert.deepEqual(other.seen, []);

      assert.match((await failure(send, { credential })).error, /points to localhost.*credential's Agent URL/);
      assert.deepEqual(
        other.seen.map(({ headers }) => headers.authorization),
        [undefined],
      );
      assert.equal((await json({ ...send, agentUrl: redirecting.url })).text, 'in');
    });

    async function oauth2(clientId, clientSecret = 'secret', refusal = 401) {
      const issuer = await peer('oidc');
      const [jwk] = (await (await fetch(`${issuer}/jwks`)).json()).keys;
      const audience = `urn:agent:${randomUUID()}`;
      const revoked = new Set();
      const admit = ({ authorization }) => {
        const [head, body, signature] = authorization.replace('Bearer ', '').split('.');
        const { aud, exp } = JSON.parse(Buffer.from(body, 'base64url'));
        const signed = verify(
          'sha256',
          Buffer.from(`${head}.${body}`),
          createPublicKey({ key: jwk, format: 'jwk' }),
          Buffer.from(signature, 'base64url'),
        );
        return signed && aud === audience && exp * 1000 > Date.now() && !revoked.has(authorization);
      };
      const { url, seen } = await gate(await peer('py10'), { admit, refusal });
      const credential = {
        method: 'oauth2ClientCredentials',
        baseUrl: url,
        accessTokenUrl: `${issuer}/token`,
        clientId,
        clientSecret,
        extraParameters: `resource=${audience}`,
      };
      return { credential, revoked, tokens: () => [...new Set(seen.map(({ headers }) => headers.authorization))] };
    }

    for (const refusal of [401, 403]) {
      it(`keeps an OAuth2 token across executions, and renews it after a ${refusal}`, async () => {
        const { credential, revoked, tokens } = await oauth2('alice', 'secret', refusal);
        assert.equal((await json(send, { credential })).text, 'in');
        assert.equal((await json(send, { credential })).text, 'in');
        assert.equal(tokens().length, 1);
        revoked.add(tokens()[0]);
        assert.equal((await json(send, { credential })).text, 'in');
        assert.equal(tokens().length, 2);
      });
    }

    it('renews a token that is refused with 403 in the item that got it, but only once', async () => {
      const { credential } = await oauth2('alice');
      const refusing = async (isRefused) => {
        const admit = () => !isRefused(seen.length);
        const { url, seen } = await gate(await peer('py10'), { admit, refusal: 403 });
        const { text, error } = await failure(send, { credential: { ...credential, baseUrl: url } });
        return { outcome: text ?? error, tokens: new Set(seen.map(({ headers }) => headers.authorization)).size };
      };
      assert.deepEqual(await refusing((request) => request === 2), { outcome: 'in', tokens: 2 });
      const { outcome, tokens } = await refusing((request) => request >= 2);
      assert.match(outcome, /HTTP 403/);
      assert.equal(tokens, 2);
    });

    it("asks once for all items, and for the credential's scope whatever the card requires", async () => {
      const editCard = (card) => ({
        ...card,
        securitySchemes: { oauth: { type: 'oauth2', flows: { clientCredentials: { scopes: { admin: '' } } } } },
        security: [{ oauth: ['admin'] }],
      });
      const { url } = await gate(await peer('js03'), { editCard });
      for (const [settings, scope] of [
        [{}, null],
        [{ scope: 'read write' }, 'read write'],
        [{ extraParameters: 'scope=read' }, 'read'],
      ]) {
        const asked = [];
        const issuer = await listen(async (request, response) => {
          asked.push(new URLSearchParams(await textOf(request)).get('scope'));
          response.setHeader('content-type', 'application/json').end('{"access_token": "t", "token_type": "bearer"}');
        });
        const client = { accessTokenUrl: issuer.url, clientId: 'id', clientSecret: 'secret', ...settings };
        const credential = { method: 'oauth2ClientCredentials', baseUrl: url, ...client };
        await host.call(send, { credential, items: [{}, {}, {}] });
        assert.deepEqual(asked, [scope]);
      }
    });

    it('can send the client secret as a header', async () => {
      const { credential } = await oauth2('bob');
      assert.equal((await json(send, { credential: { ...credential, clientAuthentication: 'header' } })).text, 'in');
    });

    it('renews an OAuth2 token only once', async () => {
      const { credential, tokens } = await oauth2('late');
      const agentUrl = `${credential.baseUrl}/.well-known/agent-card.json`;
      assert.match((await failure({ ...send, agentUrl }, { credential })).error, /HTTP 401/);
      assert.equal(tokens().length, 2);
    });

    it('reports a wrong client secret without repeating it', async () => {
      const { credential } = await oauth2('alice', 'not-the-secret');
      const item = await failure(send, { credential });
      assert.match(item.error, /OAuth2 token.*client authentication failed.*Check the A2A credential/);
      assert.doesNotMatch(JSON.stringify(item), /not-the-secret/);
    });
  });
}
