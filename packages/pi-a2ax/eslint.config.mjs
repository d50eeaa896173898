import js from '@eslint/js';
import globals from 'globals';
import ts from 'typescript-eslint';

export default [
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  ...ts.configs.strict.map((config) => ({ ...config, files: ['**/*.ts'] })),
];
