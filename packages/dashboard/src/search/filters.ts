// What a list is narrowed to. It lives in the address, so that Back, a reload and a link all bring it back.

import { useRoute } from '../route';
import { instant, type Period } from './period';

export interface Filters extends Period {
  /** Words, or the id of a task or a context. */
  q?: string;
  agent?: string;
  caller?: string;
  /** A group of states. */
  show?: string;
}

export function useFilters(): { filters: Filters; after: string | undefined; isFiltered: boolean } {
  const { query } = useRoute();
  const given = (name: string): string | undefined => query.get(name)?.trim() || undefined;
  const filters = {
    q: given('q'),
    agent: given('agent'),
    caller: given('caller'),
    show: given('show'),
    since: instant(query.get('since')),
    until: instant(query.get('until')),
  };
  return { filters, after: given('after'), isFiltered: Object.values(filters).some(Boolean) };
}
