import type * as a2a from './a2a.js';
import { instantiate } from './core.js';
import { A2AError } from './errors.js';

export interface CodegenOptions {
  /** Whether to add a React hook for each skill. */
  hooks?: boolean;
  importFrom?: string;
  reactImportFrom?: string;
}

/** The TypeScript that `a2ax codegen` writes: one function for each of the card's skills. */
export async function generateSkillModule(card: a2a.AgentCard, options: CodegenOptions = {}): Promise<string> {
  const module = await import('./codegen-module.js').then(instantiate);
  try {
    return module.generate(JSON.stringify(card), options.hooks ?? false, options.importFrom, options.reactImportFrom);
  } catch (thrown) {
    throw typeof thrown === 'string' ? new A2AError({ code: 'setting', message: thrown }) : thrown;
  }
}
