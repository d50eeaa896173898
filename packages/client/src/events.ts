/**
 * The server-sent events of a hub's feed, whose data is always one line. A heartbeat gives `undefined`,
 * as does any piece of an event that is still arriving.
 */
export async function* events(
  body: ReadableStream<BufferSource>,
): AsyncGenerator<[name: string, data: unknown] | undefined> {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let [name, unfinished] = ['', ''];
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = read.value.split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? '';
    for (const line of lines) {
      if (line.startsWith('event:')) name = line.slice('event:'.length).trim();
      if (line.startsWith('data:')) yield [name, JSON.parse(line.slice('data:'.length))];
    }
    yield undefined;
  }
}
