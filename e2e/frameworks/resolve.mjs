// Node.js looks for packages above the script that imports them. For the scripts here, they are in PACKAGES_DIR.
import { registerHooks } from 'node:module';
import { pathToFileURL } from 'node:url';

const here = new URL('.', import.meta.url).href;
const packages = pathToFileURL(`${process.env.PACKAGES_DIR}/`).href;

registerHooks({
  resolve(specifier, context, next) {
    const isOurImportOfAPackage = context.parentURL?.startsWith(here) && !specifier.startsWith('.');
    return next(specifier, isOurImportOfAPackage ? { ...context, parentURL: packages } : context);
  },
});
