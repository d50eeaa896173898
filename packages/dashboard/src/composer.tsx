import type { Agent, SendResult } from '@a2ax/client';
import { useSession, useSource } from '@a2ax/client/react';
import { ArrowUp } from 'lucide-react';
import { type ClipboardEvent, type DragEvent, type KeyboardEvent, type ReactNode, useRef } from 'react';
import { AttachButtons, Attachments } from './attachments';
import { type MessageDraft, partsOf, useDraft } from './drafts';
import { type ConversationRef, conversationLink, go, taskLink } from './route';
import { Failure } from './ui';

interface Props {
  agent: Agent;
  /** The address of the page whose draft it edits. */
  place: string;
  /** Makes it a follow-up in this conversation. */
  conversation?: ConversationRef;
  placeholder?: string;
  autoFocus?: boolean;
}

export function Composer({ agent, place, conversation, placeholder, autoFocus }: Props): ReactNode {
  const source = useSource();
  const session = useSession();
  const [draft, store] = useDraft(place);
  const field = useRef<HTMLTextAreaElement>(null);
  const edit = (change: Partial<MessageDraft>): void => store.edit({ ...change, agent: agent.id });

  const contextId = conversation?.contextId;
  const tenants = session?.tenants ?? [];
  const tenant = conversation ? (conversation.tenant ?? undefined) : (draft.tenant ?? tenants[0]);
  const { skills } = agent.card;
  const skillId = skills.find(({ id }) => id === draft.skillId)?.id;
  const examples = contextId ? [] : skills.flatMap(({ id, examples }) => examples.map((example) => ({ id, example })));

  async function deliver(draft: MessageDraft): Promise<SendResult> {
    try {
      return await source.send(agent.id, partsOf(draft), { contextId, tenant, skillId, messageId: draft.messageId });
    } catch (error) {
      throw error instanceof SyntaxError ? new Error(`the data is not JSON: ${error.message}`) : error;
    }
  }

  async function send(): Promise<void> {
    field.current?.focus();
    const sent = await store.send(deliver);
    // Whoever has gone on to another page stays there.
    if (!sent || !field.current) return;
    const to = { agent: agent.id, caller: session?.caller, tenant };
    if (sent.kind === 'reply' && sent.contextId) go(conversationLink({ ...to, contextId: sent.contextId }));
    else if (conversation) go(conversationLink(conversation));
    else if (sent.kind === 'task') go(taskLink(sent));
  }

  function attach(event: DragEvent | ClipboardEvent, { files }: DataTransfer): void {
    if (files.length === 0) return;
    event.preventDefault();
    edit({ files: [...draft.files, ...files] });
  }

  return (
    <div className="stack">
      <form
        className="card composer"
        onSubmit={(event) => {
          event.preventDefault();
          void send();
        }}
        onKeyDown={submitOnControlEnter}
        onDragOver={(event) => event.preventDefault()}
        onDrop={(event) => attach(event, event.dataTransfer)}
        onPaste={(event) => attach(event, event.clipboardData)}
      >
        <textarea
          ref={field}
          aria-label="Message"
          placeholder={placeholder ?? `${contextId ? 'Write to' : 'Ask'} ${agent.id}…`}
          className={contextId ? undefined : 'tall'}
          autoFocus={autoFocus}
          readOnly={draft.isSending}
          value={draft.text}
          onChange={({ target }) => edit({ text: target.value })}
        />
        <Attachments value={draft} onChange={edit} readOnly={draft.isSending} />
        <footer>
          <AttachButtons value={draft} onChange={edit} readOnly={draft.isSending} />
          {skills.length > 1 && (
            <select
              className="button quiet"
              aria-label="Skill"
              value={skillId ?? ''}
              onChange={({ target }) => edit({ skillId: target.value })}
            >
              <option value="">Any skill</option>
              {skills.map(({ id, name }, index) => (
                <option key={index} value={id}>
                  {name || id}
                </option>
              ))}
            </select>
          )}
          {!conversation && tenants.length > 1 && (
            <select
              className="button quiet"
              aria-label="Tenant"
              value={tenant}
              onChange={({ target }) => edit({ tenant: target.value })}
            >
              {tenants.map((name) => (
                <option key={name} value={name}>
                  {name}
                </option>
              ))}
            </select>
          )}
          <button
            className="button primary"
            title="Ctrl+Enter"
            disabled={partsOf(draft).length === 0 || draft.isSending}
          >
            {draft.isSending ? 'Sending…' : 'Send'} <ArrowUp />
          </button>
        </footer>
      </form>
      <Failure error={draft.error} />
      {examples.length > 0 && (
        <div className="chips" role="group" aria-label="Examples">
          <span className="label">Try</span>
          {examples.slice(0, 6).map(({ id, example }, index) => (
            <button
              key={index}
              className="chip"
              onClick={() => {
                edit({ text: example, skillId: id });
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
