// The files and the data that go with a message's text.

import { Braces, Paperclip, X } from 'lucide-react';
import { type ReactNode, useRef } from 'react';
import { bytes } from './format';

export interface Attached {
  files: File[];
  /** Undefined while its field is closed. */
  json: string | undefined;
}

interface Props {
  value: Attached;
  onChange(value: Attached): void;
  readOnly?: boolean;
}

export function Attachments({ value: { files, json }, onChange, readOnly }: Props): ReactNode {
  return (
    <>
      {json !== undefined && (
        <textarea
          className="field mono"
          aria-label="Data as JSON"
          placeholder='{ "key": "value" }'
          spellCheck={false}
          autoFocus={json === ''}
          readOnly={readOnly}
          value={json}
          onChange={({ target }) => onChange({ files, json: target.value })}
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
                disabled={readOnly}
                onClick={() => onChange({ files: files.toSpliced(index, 1), json })}
              >
                <X />
              </button>
            </li>
          ))}
        </ul>
      )}
    </>
  );
}

export function AttachButtons({ value: { files, json }, onChange, readOnly }: Props): ReactNode {
  const picker = useRef<HTMLInputElement>(null);
  return (
    <>
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        onChange={({ target }) => {
          onChange({ files: [...files, ...(target.files ?? [])], json });
          target.value = '';
        }}
      />
      <button type="button" className="button quiet" disabled={readOnly} onClick={() => picker.current?.click()}>
        <Paperclip /> File
      </button>
      <button
        type="button"
        className="button quiet"
        aria-pressed={json !== undefined}
        disabled={readOnly}
        onClick={() => onChange({ files, json: json === undefined ? '' : undefined })}
      >
        <Braces /> Data
      </button>
    </>
  );
}
