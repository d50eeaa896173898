// The lines to copy on an agent's page.

import { useHub } from '@a2ax/client/react';
import { Check, Copy } from 'lucide-react';
import { type ReactNode, useRef, useState } from 'react';
import { linesFor, type Snippet, TOKEN_VARIABLE, type Way, WAYS } from './lines';

export function Connect({ agent }: { agent: string }): ReactNode {
  const [way, setWay] = useState<Way>('Terminal');
  const snippets = linesFor(useHub().url, agent)[way];
  return (
    <>
      <h2 className="subhead">Connect</h2>
      <section className="card connect" aria-label="Connect">
        <div className="segments" role="group" aria-label="Way to connect">
          {WAYS.map((name) => (
            <button key={name} aria-pressed={name === way} onClick={() => setWay(name)}>
              {name}
            </button>
          ))}
        </div>
        {snippets.map((snippet) => (
          <Copyable key={snippet.text} {...snippet} />
        ))}
        <small>
          Put your token in <span className="mono">{TOKEN_VARIABLE}</span>, or give it to an app as its API key.
        </small>
      </section>
    </>
  );
}

function Copyable({ title, text }: Snippet): ReactNode {
  const block = useRef<HTMLPreElement>(null);
  const [outcome, setOutcome] = useState<'Copied' | 'Selected'>();
  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      setOutcome('Copied');
    } catch {
      // A page on plain HTTP has no clipboard, so the user's own keys must do it.
      if (block.current) getSelection()?.selectAllChildren(block.current);
      setOutcome('Selected');
    }
  }
  return (
    <figure aria-label={title}>
      <figcaption>
        {title}
        <button className="button quiet" onClick={() => void copy()} onBlur={() => setOutcome(undefined)}>
          {outcome ? <Check /> : <Copy />}
          <span aria-live="polite">{outcome ?? 'Copy'}</span>
        </button>
      </figcaption>
      <pre ref={block} className="code" tabIndex={0}>
        {text}
      </pre>
    </figure>
  );
}
