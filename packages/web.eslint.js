import js from '@eslint/js';
import hooks from 'eslint-plugin-react-hooks';
import globals from 'globals';
import typescript from 'typescript-eslint';

export default [
  { ignores: ['**/dist/', '**/test-results/', 'client/src/fleet/*module.js'] },
  js.configs.recommended,
  ...typescript.configs.strict,
  { ...hooks.configs.flat.recommended, files: ['*/src/**'] },
  { languageOptions: { globals: { ...globals.browser, ...globals.node } } },
];
