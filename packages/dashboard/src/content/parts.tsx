import type { Part } from '@a2ax/client';
import { useSource } from '@a2ax/client/react';
import { Download, FileText, Link } from 'lucide-react';
import { memo, type ReactNode, useEffect, useState } from 'react';
import { bytes } from '../format';
import { Failure, useAction } from '../ui';
import { Markdown, Outside } from './markdown';

type FilePart = Extract<Part, { kind: 'file' }>;

const SHOWN_CHARACTERS = 1_000_000;
const SHOWN_IMAGE_BYTES = 10_000_000;
const SHOWN_AT_FIRST = 100;

/** `typed` text is a person's, who did not mean it as Markdown. */
export function Parts({ parts, typed }: { parts: Part[]; typed?: boolean }): ReactNode {
  return (
    <div className="parts">
      <Some>
        {parts.map((part, index) => (
          <OnePart key={index} part={part} typed={typed} />
        ))}
      </Some>
    </div>
  );
}

/** The last of a list that an agent may have made very long, and a way to see more. */
export function Some({ children }: { children: ReactNode[] }): ReactNode {
  const [most, setMost] = useState(SHOWN_AT_FIRST);
  return (
    <>
      {children.length > most && (
        <button className="button more" onClick={() => setMost(most * 4)}>
          Show earlier ({(children.length - most).toLocaleString()})
        </button>
      )}
      {children.slice(-most)}
    </>
  );
}

const OnePart = memo(function OnePart({ part, typed }: { part: Part; typed?: boolean }): ReactNode {
  switch (part.kind) {
    case 'text':
      return <Text text={part.text} plain={typed} code={!/^(text\/(plain|markdown)|$)/i.test(part.mediaType ?? '')} />;
    case 'thought':
      return (
        <details className="thought">
          <summary>Thoughts</summary>
          <Text text={part.text} plain />
        </details>
      );
    case 'data':
      return <Text text={part.json} code />;
    case 'file':
      return <StoredFile file={part} />;
    case 'link':
      return (
        <div className="file">
          <Link />
          <div className="clip">
            <Outside url={part.url}>{part.filename ?? 'A file elsewhere'}</Outside>
            <small className="clip">{part.url}</small>
          </div>
        </div>
      );
    case 'unknown':
      return <p className="about">A kind of content that a2ax does not know.</p>;
  }
});

export function Text({ text, plain, code }: { text: string; plain?: boolean; code?: boolean }): ReactNode {
  const shown = <Markdown text={text.slice(0, SHOWN_CHARACTERS)} plain={plain || code} />;
  return (
    <>
      {code ? <div className="code">{shown}</div> : shown}
      {text.length > SHOWN_CHARACTERS && (
        <button className="button more" onClick={() => save(new Blob([text], { type: 'text/plain' }), 'text.txt')}>
          <Download /> This is only the start. Download all of it
        </button>
      )}
    </>
  );
}

function StoredFile({ file }: { file: FilePart }): ReactNode {
  const [hub, action, name] = [useSource(), useAction(), file.filename ?? 'file'];
  const imageType = file.mediaType?.match(/^image\/(png|jpeg|gif|webp|avif|svg\+xml)\b/i)?.[0];
  return (
    <figure>
      {imageType && file.size <= SHOWN_IMAGE_BYTES && (
        <Picture key={JSON.stringify(file.source)} file={file} type={imageType} />
      )}
      <figcaption className="file">
        <FileText />
        <div className="clip">
          {name}
          <small className="clip">{[file.mediaType, bytes(file.size)].filter(Boolean).join(' · ')}</small>
        </div>
        <button
          className="button quiet square"
          aria-label={`Download ${name}`}
          title="Download"
          onClick={() => action.run(async () => save(await hub.file(file.source), name))}
        >
          <Download />
        </button>
      </figcaption>
      <Failure error={action.error} />
    </figure>
  );
}

/** As a `data:` URL, which has no origin: opened in a tab, a `blob:` one of an SVG would be a page of the hub's. */
function Picture({ file: { source, filename }, type }: { file: FilePart; type: string }): ReactNode {
  const hub = useSource();
  const [url, setUrl] = useState<string | null>();
  useEffect(() => {
    const [abort, reader] = [new AbortController(), new FileReader()];
    reader.onload = () => setUrl(reader.result as string);
    hub.file(source, abort.signal).then(
      (blob) => reader.readAsDataURL(new Blob([blob], { type })),
      () => abort.signal.aborted || setUrl(null),
    );
    return () => abort.abort();
  }, [hub, source, type]);
  if (url === null) return <p className="about">This image cannot be shown.</p>;
  return url && <img src={url} alt={filename ?? 'An image'} onError={() => setUrl(null)} />;
}

function save(blob: Blob, name: string): void {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
