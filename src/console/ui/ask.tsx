import { useMutation } from '@tanstack/react-query';
import { type ReactNode, type SyntheticEvent, useId, useState } from 'react';
import { Store, useStore } from '../store.ts';
import { Button } from './button.tsx';
import { Modal } from './modal.tsx';
import { Options } from './select.tsx';
import { Problem } from './states.tsx';

export interface Field {
  label: string;
  hint?: string;
  initial?: string;
  placeholder?: string;
  optional?: boolean;
  type?: 'password' | 'number';
  /** Makes it a text area of this height. */
  lines?: number;
  /** Makes it a list to pick from: labels by value. */
  options?: Record<string, string>;
}

interface Question<Key extends string> {
  title: string;
  body?: ReactNode;
  fields?: Record<Key, Field>;
  /** Drawn below the fields, from what they hold so far. */
  preview?(values: Partial<Record<Key, string>>): ReactNode;
  /** The label of the button that goes ahead. */
  action: string;
  danger?: boolean;
  /** If it throws, the dialog stays open with the error and all that was typed. Without it, the dialog only informs. */
  run?(values: Record<Key, string>): unknown;
}

const asked = new Store<Question<string> | undefined>(undefined);

/** Opens a dialog that confirms an action, or asks for its input. */
export function ask<Key extends string = never>(question: Question<Key>): void {
  asked.set(question);
}

function Control({ name, field }: { name: string; field: Field }): ReactNode {
  const { label, hint, initial, placeholder, optional, type, lines, options } = field;
  const id = useId();
  const common = { id, name, defaultValue: initial, 'aria-describedby': hint && `${id}-hint` };
  const typed = { ...common, placeholder, required: !optional, autoComplete: 'off' };
  return (
    <div className="field">
      <label htmlFor={id}>
        {label} {optional && <span className="muted">optional</span>}
      </label>
      {options ? (
        <select {...common}>
          <Options of={options} />
        </select>
      ) : lines ? (
        <textarea {...typed} rows={lines} />
      ) : (
        <input {...typed} type={type} />
      )}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

const valuesOf = (form: HTMLFormElement): Record<string, string> =>
  Object.fromEntries([...new FormData(form)].map(([key, value]) => [key, String(value).trim()]));

function Form({ question }: { question: Question<string> }): ReactNode {
  const { title, body, fields = {}, preview, action, danger, run } = question;
  const [typed, setTyped] = useState(() =>
    Object.fromEntries(Object.entries(fields).map(([key, { initial }]) => [key, initial])),
  );
  // `run` may have asked the next question already.
  const close = (): void => void (asked.value === question && asked.set(undefined));
  const sending = useMutation({
    mutationFn: async (values: Record<string, string>) => run?.(values),
    onSuccess: close,
    networkMode: 'always',
  });
  const submit = (event: SyntheticEvent<HTMLFormElement>): void => {
    event.preventDefault();
    if (!sending.isPending) sending.mutate(valuesOf(event.currentTarget));
  };
  return (
    <Modal label={title} onClose={close} holdsInput={question.fields !== undefined || !run}>
      <form
        className="stack"
        onSubmit={submit}
        onChange={({ currentTarget }) => preview && setTyped(valuesOf(currentTarget))}
      >
        <h2>{title}</h2>
        {body && <div className="muted stack">{body}</div>}
        {Object.entries(fields).map(([name, field]) => (
          <Control key={name} name={name} field={field} />
        ))}
        {preview?.(typed)}
        {sending.error && <Problem>{sending.error.message}</Problem>}
        <div className="row end">
          {run && <Button onClick={close}>Cancel</Button>}
          <Button type="submit" look={danger ? 'danger' : 'primary'} busy={sending.isPending}>
            {action}
          </Button>
        </div>
      </form>
    </Modal>
  );
}

export function AskedDialog(): ReactNode {
  const question = useStore(asked);
  return question && <Form key={question.title} question={question} />;
}
