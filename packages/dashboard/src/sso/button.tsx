import { type ReactNode, useEffect, useState } from 'react';
import type { Action } from '../ui';
import { leaveForIssuer } from './redirect';
import { steps } from './steps';

/** The host of the hub's issuer, once the hub has said that it has single sign-on. */
export function useIssuerHost(): string | undefined {
  const [host, setHost] = useState<string>();
  useEffect(() => {
    // If the hub is down, trying a token says so.
    void steps.offer().then(
      ({ issuer }) => issuer && setHost(new URL(issuer).host),
      () => {},
    );
  }, []);
  return host;
}

export function IssuerButton({ host, action }: { host: string; action: Action }): ReactNode {
  return (
    <>
      <button
        type="button"
        className="button primary"
        disabled={action.busy}
        onClick={() => action.run(leaveForIssuer)}
      >
        <span className="clip">Continue with {host}</span>
      </button>
      <small>or</small>
    </>
  );
}
