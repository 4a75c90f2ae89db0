import { EyeOff, Folder } from 'lucide-react';
import { lazy, type ReactNode, useEffect, useState } from 'react';
import { navigate } from 'wouter/use-browser-location';
import { useApi } from '../api/queries.ts';
import { DIRECTORY_FIELD } from '../brains/choices.ts';
import { ask } from '../ui/ask.tsx';
import { Button } from '../ui/button.tsx';
import { Logo } from '../ui/logo.tsx';
import { PageHeader } from '../ui/page.tsx';
import { Loading } from '../ui/states.tsx';
import { useParam } from '../ui/use-param.ts';
import { BrainPicker } from './brain-picker.tsx';
import { Composer } from './composer.tsx';
import { threadHref } from './thread-link.tsx';

const FirstRun = lazy(() => import('../brains/first-run.tsx'));

export function NewChat(): ReactNode {
  const brains = useApi('brains_list', {});
  const [runtime, setRuntime] = useState('default');
  const [incognito, setIncognito] = useParam('incognito');
  const [cwd, setCwd] = useState('');
  // A model is saved before it can be tested, so the first run outlasts the advice that began it.
  const [isSettingUp, setIsSettingUp] = useState(false);
  // The first answer should not have to wait for its parser.
  useEffect(() => void import('../markdown/markdown.tsx'), []);
  if (brains.isPending) return <Loading />;
  if (brains.data?.advice && !isSettingUp) setIsSettingUp(true);
  if (isSettingUp) return <FirstRun onDone={() => setIsSettingUp(false)} />;
  const chooseDirectory = (): void =>
    ask({
      title: 'Work in a directory',
      body: 'Without one, the thread gets an empty workspace of its own.',
      fields: { path: { ...DIRECTORY_FIELD, initial: cwd } },
      action: 'Use it',
      run: ({ path }) => setCwd(path),
    });
  return (
    <>
      <PageHeader
        title="New chat"
        actions={
          <Button
            icon={EyeOff}
            look="quiet"
            aria-pressed={incognito !== ''}
            onClick={() => setIncognito(incognito ? '' : '1')}
          >
            Incognito
          </Button>
        }
      />
      <div className="dock welcome">
        <Logo />
        <h2>What shall we work on?</h2>
        <Composer
          draftKey="new"
          to={{
            runtime: runtime === 'default' ? undefined : runtime,
            incognito: incognito ? true : undefined,
            cwd: cwd || undefined,
          }}
          onSent={({ threadId }) => location.pathname === '/' && navigate(threadHref(threadId))}
        >
          <BrainPicker value={runtime} onChange={setRuntime} />
          <Button
            icon={Folder}
            look="quiet"
            label={cwd ? `Directory: ${cwd}` : 'Work in a directory'}
            onClick={chooseDirectory}
          >
            {cwd && <span className="clip">{cwd}</span>}
          </Button>
        </Composer>
        <p className="muted">
          {incognito
            ? 'Nothing said in this thread is learned. The thread itself is kept.'
            : 'Type / for commands. Drop or paste files to attach them.'}
        </p>
      </div>
    </>
  );
}
