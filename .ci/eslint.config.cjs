// CommonJS, so that NODE_PATH finds the linter's packages in their cache.
const js = require('@eslint/js');
const globals = require('globals');

// The packages have linters of their own, and the hub's copy of the dashboard is generated.
const ignores = ['**/target/', 'packages/', 'crates/hub/dashboard/'];

module.exports = [{ ignores }, js.configs.recommended, { languageOptions: { globals: globals.node } }];
