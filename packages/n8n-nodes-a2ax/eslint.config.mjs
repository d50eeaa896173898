import js from '@eslint/js';
import n8n from 'eslint-plugin-n8n-nodes-base';
import globals from 'globals';
import ts from 'typescript-eslint';

const plugins = { 'n8n-nodes-base': n8n };

export default [
  { ignores: ['dist/'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  ...ts.configs.strict.map((config) => ({ ...config, files: ['**/*.ts'] })),
  { files: ['nodes/**/*.ts'], plugins, rules: n8n.configs.nodes.rules },
  { files: ['credentials/**/*.ts'], plugins, rules: n8n.configs.credentials.rules },
  { files: ['package.json'], languageOptions: { parser: ts.parser }, plugins, rules: n8n.configs.community.rules },
  {
    rules: {
      // For credentials inside n8n itself, whose "URL" is a name in its manual.
      'n8n-nodes-base/cred-class-field-documentation-url-miscased': 'off',
      // Demands MIT.
      'n8n-nodes-base/community-package-json-license-not-default': 'off',
    },
  },
];
