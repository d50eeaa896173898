import { randomUUID } from 'node:crypto';
import type { ExtensionAPI, ExtensionContext } from '@earendil-works/pi-coding-agent';
import { matchesKey } from '@earendil-works/pi-tui';
import { type Command, commands } from './src/commands.ts';
import { setting } from './src/config.ts';
import { Board } from './src/progress.ts';
import { Session } from './src/session.ts';
import { harmless, Usage } from './src/text.ts';
import { registerTools } from './src/tools.ts';

export default function (pi: ExtensionAPI): void {
  let session: Session;
  pi.on('session_start', async (_event, context) => {
    session = new Session(pi, context);
    // A one-shot run would swallow an announcement that nobody reads.
    if (context.hasUI) await session.resume();
  });
  pi.on('session_shutdown', () => session.close());

  registerTools(pi, () => session);
  for (const [name, command] of Object.entries(commands)) {
    pi.registerCommand(`a2a-${name}`, {
      description: command.description,
      handler: (args, context) => runCommand(name, command, args, session, context),
    });
  }
}

async function runCommand(
  name: string,
  command: Command,
  args: string,
  session: Session,
  { ui }: ExtensionContext,
): Promise<void> {
  const widget = `a2a-${randomUUID()}`;
  const board = new Board((lines) => session.isClosed || ui.setWidget(widget, lines));
  // pi gives commands no abort signal. In a dialog, Escape only closes that.
  const escape = new AbortController();
  const stopListening = ui.onTerminalInput((key) => {
    if (matchesKey(key, 'escape') && !session.isAsking) escape.abort();
    return undefined;
  });
  try {
    const wait = { progress: board.progress, abort: escape.signal, timeoutMs: Number(setting('sendTimeout')) };
    if (!command.usage && args.trim()) throw new Usage();
    const notice = await command.run(args, session, wait);
    if (notice && !session.isClosed) ui.notify(harmless(notice), 'info');
  } catch (error) {
    const message = error instanceof Usage ? `Usage: /a2a-${name} ${command.usage}`.trim() : (error as Error).message;
    if (!session.isClosed) ui.notify(harmless(message), 'error');
  } finally {
    board.close();
    stopListening();
    if (!session.isClosed) ui.setWidget(widget, undefined);
  }
}
