const PLACEHOLDER = /\{\{([^{}]{1,300})\}\}/g;
const INPUT = /^inputs\.([^.\s]+)$/;
const STEP = /^steps\.([^.\s]+)\.output$/;

/** What stands between one pair of double braces. With neither `input` nor `step`, it is plain text. */
export interface Reference {
  written: string;
  input: string | undefined;
  step: string | undefined;
}

function referenceOf(inner: string): Reference {
  const written = inner.trim();
  return { written, input: INPUT.exec(written)?.[1], step: STEP.exec(written)?.[1] };
}

export function referencesIn(template: string): Reference[] {
  return [...template.matchAll(PLACEHOLDER)].map(([, inner = '']) => referenceOf(inner));
}

/** One pass, so that substituted text is not expanded again. Gives undefined rather than grow past `limit`. */
export function render(
  template: string,
  inputs: ReadonlyMap<string, string>,
  outputOf: (step: string) => string,
  limit: number,
): string | undefined {
  let size = template.length;
  const text = template.replace(PLACEHOLDER, (whole, inner: string) => {
    const { input, step } = referenceOf(inner);
    const value = input !== undefined ? (inputs.get(input) ?? '') : step !== undefined ? outputOf(step) : whole;
    size += value.length;
    return size > limit ? '' : value;
  });
  return size > limit ? undefined : text;
}
