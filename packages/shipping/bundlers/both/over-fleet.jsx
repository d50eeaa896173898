'use client';

import { browserStorage, Fleet } from '@a2ax/client';
import { FleetProvider } from '@a2ax/client/react';
import { mock } from './addresses.js';
import { Widget } from './widget.jsx';

export function OverFleet() {
  return (
    <FleetProvider fleet={() => Fleet.create({ agents: { mock }, storage: browserStorage('test') })}>
      <Widget />
    </FleetProvider>
  );
}
