import { answerCalls } from '../worker-calls.ts';
import type { Format } from './formats.ts';
import { sectionsOf } from './sections.ts';

answerCalls(({ format, bytes }: { format: Format; bytes: Uint8Array }) => sectionsOf(format, bytes));
