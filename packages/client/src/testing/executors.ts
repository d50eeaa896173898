import type { Executor } from './run.js';

/** Ready-made behaviours for a mock agent. */
export const executors = {
  /** Completes with `echo: TEXT`. */
  echo(): Executor {
    return (run) => run.complete(`echo: ${run.text}`);
  },

  /** Asks, and completes with `got: ANSWER`. */
  ask(question = 'What should I use?'): Executor {
    return (run) => (run.isAnswer ? run.complete(`got: ${run.text}`) : run.ask(question));
  },

  /** Asks for authorization, and completes with `authed: ANSWER`. */
  askAuth(question = 'Sign in to go on.'): Executor {
    return (run) => (run.isAnswer ? run.complete(`authed: ${run.text}`) : run.askAuth(question));
  },

  /** Asks whether it may call a tool, and completes with `ran NAME with ARGUMENTS` or `declined: REASON`. */
  askApproval(name: string, args: object = {}): Executor {
    return (run) => {
      if (!run.decision) return run.askApproval('', [{ id: '1', name, arguments: args }]);
      if (!run.decision.approved) return run.complete(`declined: ${run.decision.reason}`);
      run.complete(`ran ${name} with ${JSON.stringify(run.decision.arguments['1'] ?? args)}`);
    };
  },

  fail(reason = 'it broke'): Executor {
    return (run) => run.fail(reason);
  },

  reject(reason = 'not for me'): Executor {
    return (run) => run.reject(reason);
  },

  /** Streams these chunks into the artifact `out`. */
  stream(chunks: readonly string[] = ['one ', 'two ', 'three'], everyMs = 25): Executor {
    return async (run) => {
      run.working();
      for (const [index, chunk] of chunks.entries()) {
        await run.sleep(everyMs);
        run.chunk(chunk, { last: index === chunks.length - 1 });
      }
    };
  },
};
