// What the user or the model decides about a question, and the flags that tell a2ax. a2ax puts it in the agent's terms.

export type Decision =
  /** `changed` has the new arguments of some calls as JSON, by each call's place in the question. */
  | { kind: 'approve'; changed?: Map<number, string> }
  | { kind: 'deny'; reason: string }
  | { kind: 'answer'; text: string; data?: string; file?: string };

/** How `a2ax task reply` is given a decision. Its words go to standard input, since they may be a secret. */
export interface Reply {
  flags: string[];
  words: string[];
  input?: string;
}

export function replyFor(decision: Decision): Reply {
  switch (decision.kind) {
    case 'approve': {
      const changes = [...(decision.changed ?? [])].map(([at, json]) => `--arguments=${at + 1}=${json}`);
      return { flags: ['--approve', ...changes], words: [] };
    }
    case 'deny':
      return { flags: ['--deny=-'], words: [], input: decision.reason };
    case 'answer': {
      const data = decision.data ? [`--data=${decision.data}`] : [];
      const file = decision.file ? [`--file=${decision.file}`] : [];
      return { flags: [...data, ...file], words: ['-'], input: decision.text };
    }
  }
}
