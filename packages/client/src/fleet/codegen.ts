import type * as a2a from './a2a.js';
import { attempt, loadCore } from './core.js';

export interface CodegenOptions {
  /** Whether to add a React hook for each skill. */
  hooks?: boolean;
  importFrom?: string;
  reactImportFrom?: string;
}

/** The TypeScript that `a2ax codegen` writes: one function for each of the card's skills. */
export async function generateSkillModule(card: a2a.AgentCard, options: CodegenOptions = {}): Promise<string> {
  const core = await loadCore();
  return attempt(() => core.generateSkillModule(JSON.stringify(card), JSON.stringify(options)));
}
