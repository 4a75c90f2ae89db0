import { useMutation } from '@tanstack/react-query';
import { type ReactNode, type SyntheticEvent, useEffect } from 'react';
import { signIn } from '../api/client.ts';
import { Store, useStore } from '../store.ts';
import { Button } from '../ui/button.tsx';
import { Logo } from '../ui/logo.tsx';
import { Problem } from '../ui/states.tsx';

interface LinkState {
  isPending?: boolean;
  problem?: string;
}

const link = new Store<LinkState>({});

function redeemCode(): void {
  const code = /^#code=([\w-]+)$/.exec(location.hash)?.[1];
  if (!code) return;
  history.replaceState(null, '', location.pathname + location.search);
  link.set({ isPending: true });
  signIn(code).then(
    () => link.set({}),
    (error: Error) => link.set({ problem: error.message }),
  );
}

redeemCode();
// A link pasted into an open console changes only the fragment.
addEventListener('hashchange', redeemCode);

export const useLinkCode = (): LinkState => useStore(link);

export function SignIn({ linkProblem }: { linkProblem?: string }): ReactNode {
  const sending = useMutation({ mutationFn: signIn, networkMode: 'always' });
  const problem = sending.error?.message ?? linkProblem;
  useEffect(() => {
    document.title = 'Sign in · Whelk';
  }, []);
  const submit = (event: SyntheticEvent<HTMLFormElement>): void => {
    event.preventDefault();
    sending.mutate(String(new FormData(event.currentTarget).get('token')).trim());
  };
  return (
    <main className="sign-in">
      <form className="stack" onSubmit={submit}>
        <Logo />
        <h1>Sign in to Whelk</h1>
        <p className="muted">
          Open the link that the server printed when it started, or paste what <code>whelk token</code> prints.
        </p>
        <label className="field">
          Operator's token
          <input name="token" type="password" required pattern="\s*[ -~]+\s*" autoComplete="current-password" />
        </label>
        {problem && <Problem>{problem}</Problem>}
        <Button type="submit" look="primary" busy={sending.isPending}>
          Sign in
        </Button>
      </form>
    </main>
  );
}
