'use client';

import { createHub } from '@a2ax/client';
import { HubProvider } from '@a2ax/client/react';
import { hub as options } from './addresses.js';
import { Widget } from './widget.jsx';

const hub = createHub(options);

export function OverHub() {
  return (
    <HubProvider hub={hub}>
      <Widget />
    </HubProvider>
  );
}
