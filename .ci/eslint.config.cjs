// CommonJS, so that NODE_PATH finds the linter's packages in their cache.
const js = require('@eslint/js');
const globals = require('globals');

module.exports = [{ ignores: ['**/target/'] }, js.configs.recommended, { languageOptions: { globals: globals.node } }];
