import { type Agent, type InputPart, type Message, type Task, newId } from '@a2ax/client';
import { useSession, useSource } from '@a2ax/client/react';
import { ArrowUp } from 'lucide-react';
import { type ClipboardEvent, type DragEvent, type KeyboardEvent, type ReactNode, useRef, useState } from 'react';
import { AttachButtons, type Attached, Attachments } from './attachments';
import { Parts } from './content/parts';
import { go, taskLink } from './route';
import { Failure, useAction } from './ui';

const NOTHING_ATTACHED: Attached = { files: [], json: undefined };

interface Props {
  agent: Agent;
  /** Makes it a follow-up in this task's conversation. */
  after?: Task;
  autoFocus?: boolean;
}

export function Composer({ agent, after, autoFocus }: Props): ReactNode {
  const [hub, action] = [useSource(), useAction()];
  const [text, setText] = useState('');
  const [attached, setAttached] = useState(NOTHING_ATTACHED);
  const { files, json } = attached;
  const [chosenSkill, setSkill] = useState('');
  const [chosenTenant, setTenant] = useState<string>();
  const [reply, setReply] = useState<Message>();
  // Kept until a send succeeds, so that sending again after a failure cannot run twice.
  const [messageId, setMessageId] = useState(newId);
  const field = useRef<HTMLTextAreaElement>(null);

  const [contextId, tenants] = [after?.contextId, useSession()?.tenants ?? []];
  const tenant = after ? (after.tenant ?? undefined) : (chosenTenant ?? tenants[0]);
  const { skills } = agent.card;
  const skillId = skills.find(({ id }) => id === chosenSkill)?.id;
  const parts: InputPart[] = [
    ...(text.trim() ? [text] : []),
    ...files,
    ...(json?.trim() ? [{ json: json.trim() }] : []),
  ];
  const examples = contextId ? [] : skills.flatMap(({ id, examples }) => examples.map((example) => ({ id, example })));

  async function send(): Promise<void> {
    const sent = await hub.send(agent.id, parts, { contextId, tenant, skillId, messageId }).catch((error: Error) => {
      throw error instanceof SyntaxError ? new Error(`the data is not JSON: ${error.message}`) : error;
    });
    if (sent.kind === 'task') return go(taskLink(sent));
    setReply(sent.message);
    setMessageId(newId());
    setText('');
    setAttached(NOTHING_ATTACHED);
  }

  function attach(event: DragEvent | ClipboardEvent, { files: more }: DataTransfer): void {
    if (more.length === 0) return;
    event.preventDefault();
    setAttached({ files: [...files, ...more], json });
  }

  return (
    <div className="stack">
      <form
        className="card composer"
        onSubmit={(event) => {
          event.preventDefault();
          if (parts.length) action.run(send);
        }}
        onKeyDown={submitOnControlEnter}
        onDragOver={(event) => event.preventDefault()}
        onDrop={(event) => attach(event, event.dataTransfer)}
        onPaste={(event) => attach(event, event.clipboardData)}
      >
        <textarea
          ref={field}
          aria-label="Message"
          placeholder={contextId ? 'Go on with this conversation…' : `Ask ${agent.card.name}…`}
          className={contextId ? undefined : 'tall'}
          autoFocus={autoFocus}
          value={text}
          onChange={({ target }) => setText(target.value)}
        />
        <Attachments value={attached} onChange={setAttached} />
        <footer>
          <AttachButtons value={attached} onChange={setAttached} />
          {skills.length > 1 && (
            <select
              className="button quiet"
              aria-label="Skill"
              value={skillId ?? ''}
              onChange={({ target }) => setSkill(target.value)}
            >
              <option value="">Any skill</option>
              {skills.map(({ id, name }, index) => (
                <option key={index} value={id}>
                  {name || id}
                </option>
              ))}
            </select>
          )}
          {!after && tenants.length > 1 && (
            <select
              className="button quiet"
              aria-label="Tenant"
              value={tenant}
              onChange={({ target }) => setTenant(target.value)}
            >
              {tenants.map((name) => (
                <option key={name} value={name}>
                  {name}
                </option>
              ))}
            </select>
          )}
          <button className="button primary" title="Ctrl+Enter" disabled={!parts.length || action.busy}>
            {action.busy ? 'Sending…' : 'Send'} <ArrowUp />
          </button>
        </footer>
      </form>
      <Failure error={action.error} />
      {reply && <DirectReply agent={agent} reply={reply} />}
      {examples.length > 0 && (
        <div className="chips" role="group" aria-label="Examples">
          <span className="label">Try</span>
          {examples.slice(0, 6).map(({ id, example }, index) => (
            <button
              key={index}
              className="chip"
              onClick={() => {
                setText(example);
                setSkill(id);
                field.current?.focus();
              }}
            >
              <span className="clip">{example}</span>
            </button>
          ))}
        </div>
      )}
    </div>
  );
}

function submitOnControlEnter(event: KeyboardEvent<HTMLFormElement>): void {
  if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
}

export function DirectReply({ agent, reply }: { agent: Agent; reply: Message }): ReactNode {
  return (
    <section className="card reply" role="status">
      <h2 className="label">{agent.card.name} replied, without a task</h2>
      <Parts parts={reply.parts} />
    </section>
  );
}
