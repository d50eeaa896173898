import { type Agent, type InputPart, type Message, type Task, newId } from '@a2ax/client';
import { useHub, useSession } from '@a2ax/client/react';
import { ArrowUp, Braces, Paperclip, X } from 'lucide-react';
import { type ClipboardEvent, type DragEvent, type KeyboardEvent, type ReactNode, useRef, useState } from 'react';
import { Parts } from './content/parts';
import { bytes } from './format';
import { go, taskLink } from './route';
import { Failure, useAction } from './ui';

interface Props {
  agent: Agent;
  /** Makes it a follow-up in this task's conversation. */
  after?: Task;
  autoFocus?: boolean;
}

export function Composer({ agent, after, autoFocus }: Props): ReactNode {
  const [hub, action] = [useHub(), useAction()];
  const [text, setText] = useState('');
  const [files, setFiles] = useState<File[]>([]);
  const [json, setJson] = useState<string>();
  const [chosenSkill, setSkill] = useState('');
  const [chosenTenant, setTenant] = useState<string>();
  const [reply, setReply] = useState<Message>();
  // Kept until a send succeeds, so that sending again after a failure cannot run twice.
  const [messageId, setMessageId] = useState(newId);
  const [picker, field] = [useRef<HTMLInputElement>(null), useRef<HTMLTextAreaElement>(null)];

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
    setFiles([]);
    setJson(undefined);
  }

  function attach(event: DragEvent | ClipboardEvent, { files: more }: DataTransfer): void {
    if (more.length === 0) return;
    event.preventDefault();
    setFiles([...files, ...more]);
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
        {json !== undefined && (
          <textarea
            className="mono"
            aria-label="Data as JSON"
            placeholder='{ "key": "value" }'
            spellCheck={false}
            autoFocus
            value={json}
            onChange={({ target }) => setJson(target.value)}
          />
        )}
        {files.length > 0 && (
          <ul className="chips">
            {files.map((file, index) => (
              <li className="chip" key={index}>
                <span className="clip">{file.name}</span>
                <small>{bytes(file.size)}</small>
                <button
                  type="button"
                  aria-label={`Remove ${file.name}`}
                  onClick={() => setFiles(files.toSpliced(index, 1))}
                >
                  <X />
                </button>
              </li>
            ))}
          </ul>
        )}
        <footer>
          <input
            ref={picker}
            type="file"
            multiple
            hidden
            onChange={({ target }) => {
              setFiles([...files, ...(target.files ?? [])]);
              target.value = '';
            }}
          />
          <button type="button" className="button quiet" onClick={() => picker.current?.click()}>
            <Paperclip /> File
          </button>
          <button
            type="button"
            className="button quiet"
            aria-pressed={json !== undefined}
            onClick={() => setJson(json === undefined ? '' : undefined)}
          >
            <Braces /> Data
          </button>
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
      {reply && (
        <section className="card reply" role="status">
          <h2 className="label">{agent.card.name} replied, without a task</h2>
          <Parts parts={reply.parts} />
        </section>
      )}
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

export function submitOnControlEnter(event: KeyboardEvent<HTMLFormElement>): void {
  if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
}
