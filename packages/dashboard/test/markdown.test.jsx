import assert from 'node:assert/strict';
import { test } from 'node:test';
import { renderToStaticMarkup } from 'react-dom/server';
import { Markdown } from '../src/content/markdown';
import { sections } from '../src/content/sections';

const html = (text) => renderToStaticMarkup(<Markdown text={text} />).replaceAll(/<\/?div[^>]*>/g, '');

test('Markdown becomes elements', () => {
  assert.equal(
    html('# A\n\n3. **b** `c`\n\n| d |\n|--:|\n| e |'),
    '<h3>A</h3><ol start="3"><li><strong>b</strong> <code>c</code></li></ol>' +
      '<table><thead><tr><th style="text-align:right">d</th></tr></thead>' +
      '<tbody><tr><td style="text-align:right">e</td></tr></tbody></table>',
  );
});

test('HTML stays text, only web and mail addresses are links, and no image is loaded', () => {
  assert.equal(html('<img src=x onerror=alert(1)>'), '<p>&lt;img src=x onerror=alert(1)&gt;</p>');
  for (const url of [
    'javascript:alert(1)',
    'JaVa&#115;cript:alert(1)',
    'data:image/png;base64,AA',
    '#token=x',
    '//a.example',
  ]) {
    assert.doesNotMatch(html(`[a](${url}) ![b](${url})`), /<(a|img)/, url);
  }
  assert.match(
    html('![chart](https://a.example/c.png)'),
    /^<p><a href="https:\/\/a.example\/c.png".*noreferrer">chart<\/a><\/p>$/,
  );
});

test('sections lose nothing, stay put as text grows, and never cut code', () => {
  for (const newline of ['\n', '\r\n']) {
    const code = ['````', ...Array(400).fill('line\n\n```'), '````'].join('\n');
    const text = `${'Some words.\n\n'.repeat(500)}${code}\n\n${'More words.\n\n'.repeat(500)}`.replaceAll(
      '\n',
      newline,
    );
    const whole = sections(text);
    assert.equal(whole.map((section) => section.text).join(''), text);
    assert.ok(whole.length > 5);
    assert.equal(html(text).match(/<pre/g).length, 1);
    for (let length = 1; length < text.length; length += 97) {
      const settled = sections(text.slice(0, length)).slice(0, -1);
      assert.deepEqual(settled, whole.slice(0, settled.length));
    }
  }
});

test('a block that is too long to parse is plain, with its characters whole', () => {
  const text = `x${'🙂'.repeat(20_000)}`;
  const found = sections(text);
  assert.ok(found.every((section) => section.plain && section.text.isWellFormed()));
  assert.equal(found.map((section) => section.text).join(''), text);
});
