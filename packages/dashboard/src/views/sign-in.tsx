import { type ReactNode, useState } from 'react';
import { signIn } from '../session';
import { IssuerButton, useIssuerHost } from '../sso/button';
import { Failure, useAction } from '../ui';

export function SignIn({ linkError }: { linkError?: Error }): ReactNode {
  const action = useAction();
  const issuerHost = useIssuerHost();
  const [secret, setSecret] = useState('');
  return (
    <main className="sign-in">
      <form
        className="card"
        onSubmit={(event) => {
          event.preventDefault();
          action.run(() => signIn(secret));
        }}
      >
        <img src="icon.svg" alt="" />
        <h1>Sign in to a2ax</h1>
        <p className="about">See and steer the agents of {location.host}.</p>
        {issuerHost && <IssuerButton host={issuerHost} action={action} />}
        <input
          className="field"
          type="password"
          aria-label="Token or API key"
          placeholder="Token or API key"
          autoComplete="current-password"
          autoFocus
          required
          value={secret}
          onChange={({ target }) => setSecret(target.value)}
        />
        <button className={issuerHost ? 'button' : 'button primary'} disabled={action.busy}>
          Sign in
        </button>
        <Failure error={action.error ?? linkError} />
        {!issuerHost && <small>If the hub made its own token, it printed the path of that file when it started.</small>}
      </form>
    </main>
  );
}
