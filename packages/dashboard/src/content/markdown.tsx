// An agent's text becomes React elements of a few kinds, and never HTML.

import MarkdownIt, { type Token } from 'markdown-it';
import { createElement, type CSSProperties, Fragment, memo, type ReactNode } from 'react';
import { safeUrl } from '../format';
import { sections, slices } from './sections';

const parser = new MarkdownIt({ html: false });

const TAGS = new Set('p blockquote ul ol li strong em s table thead tbody tr th td'.split(' '));
/** The page has the first two levels. */
const HEADINGS: Record<string, string> = { h1: 'h3', h2: 'h4', h3: 'h5', h4: 'h6', h5: 'h6', h6: 'h6' };

export function Markdown({ text, plain }: { text: string; plain?: boolean }): ReactNode {
  return (
    <div className="prose">
      {(plain ? slices(text) : sections(text)).map((section, index) => (
        <Stretch key={index} {...section} />
      ))}
    </div>
  );
}

const Stretch = memo(function Stretch({ text, plain }: { text: string; plain: boolean }): ReactNode {
  return plain ? <div className="plain">{text}</div> : <div>{elements(parser.parse(text, {}))}</div>;
});

function elements(tokens: Token[]): ReactNode[] {
  const open: [Token, ReactNode[]][] = [];
  let children: ReactNode[] = [];
  for (const token of tokens) {
    if (token.nesting === 1) {
      open.push([token, children]);
      children = [];
    } else {
      const [opener, siblings] = (token.nesting === -1 && open.pop()) || [undefined, children];
      siblings.push(<Fragment key={siblings.length}>{opener ? container(opener, children) : leaf(token)}</Fragment>);
      children = siblings;
    }
  }
  return children;
}

function container(token: Token, children: ReactNode): ReactNode {
  if (token.tag === 'a') return <Outside url={attribute(token, 'href')}>{children}</Outside>;
  const tag = HEADINGS[token.tag] ?? (TAGS.has(token.tag) ? token.tag : undefined);
  if (!tag || token.hidden) return children;
  const textAlign = attribute(token, 'style')?.split(':')[1] as CSSProperties['textAlign'];
  const element = createElement(tag, { start: attribute(token, 'start'), style: textAlign && { textAlign } }, children);
  return tag === 'table' ? <div className="scroll">{element}</div> : element;
}

function leaf(token: Token): ReactNode {
  switch (token.type) {
    case 'inline':
      return elements(token.children ?? []);
    case 'code_inline':
      return <code>{token.content}</code>;
    case 'fence':
    case 'code_block':
      return <pre tabIndex={0}>{token.content}</pre>;
    case 'softbreak':
    case 'hardbreak':
      return <br />;
    case 'hr':
      return <hr />;
    // Loading it would tell another host who reads this, and when.
    case 'image':
      return <Outside url={attribute(token, 'src')}>{token.content || 'image'}</Outside>;
    default:
      return token.content;
  }
}

function attribute(token: Token, name: string): string | null {
  return token.attrGet(name)?.toString() ?? null;
}

/** A link that an agent chose. */
export function Outside({ url, children }: { url: string | null; children: ReactNode }): ReactNode {
  const href = safeUrl(url);
  if (!href) return children;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}
