import { isLegacyJsonRpcMethod } from '@a2a-js/sdk/compat/v0_3';
import { LegacyJsonRpcTransportHandler } from '@a2a-js/sdk/compat/v0_3/server';
import { A2A_ERROR_CODE, VersionNotSupportedError } from '@a2a-js/sdk/errors';
import { type A2ARequestHandler, JsonRpcTransportHandler, ServerCallContext } from '@a2a-js/sdk/server';
import type { Reply } from './reply';

/** Answers one JSON-RPC request, in the version that its method is spelled in. */
export async function answerRpc(
  body: string,
  version: string | undefined,
  agent: A2ARequestHandler,
  reply: Reply,
): Promise<void> {
  let request: { id?: unknown; method?: string };
  try {
    request = { ...JSON.parse(body) };
  } catch {
    return reply.json({
      jsonrpc: '2.0',
      id: null,
      error: { code: A2A_ERROR_CODE.PARSE_ERROR, message: 'The body is not JSON.' },
    });
  }
  const legacy = isLegacyJsonRpcMethod(request.method);
  const refusal = (error: unknown): object => ({
    jsonrpc: '2.0',
    id: request.id ?? null,
    error: legacy
      ? LegacyJsonRpcTransportHandler.mapToLegacyJSONRPCError(error)
      : JsonRpcTransportHandler.mapToJSONRPCError(error),
  });
  if (version && !/^(1\.0|0\.3)(\.\d+)?$/.test(version)) {
    return reply.json(refusal(new VersionNotSupportedError('This agent speaks A2A 1.0 and 0.3.')));
  }

  const transport = legacy ? new LegacyJsonRpcTransportHandler(agent) : new JsonRpcTransportHandler(agent);
  const result = await transport.handle(request, new ServerCallContext());
  if (!(Symbol.asyncIterator in result)) return reply.json(result);
  // A request is checked as its first event is made, so only then is it known to deserve a stream.
  await result.next().then(
    ({ value }) => reply.stream(value, result, refusal),
    (error) => reply.json(refusal(error)),
  );
}
