// A server component that calls the agent itself, for each request.

import { Fleet } from '@a2ax/client';
import { mock } from '../../addresses.js';

export const dynamic = 'force-dynamic';

export default async function Page() {
  const fleet = await Fleet.create({ agents: { mock } });
  try {
    const sent = await fleet.send('mock', 'echo from the server');
    return <output>{await sent.answer()}</output>;
  } finally {
    fleet.close();
  }
}
