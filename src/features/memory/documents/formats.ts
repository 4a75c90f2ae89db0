import { extname } from 'node:path';

export type Format = 'markdown' | 'text' | 'html' | 'pdf';

const FORMATS: Record<string, Format> = {
  '.md': 'markdown',
  '.markdown': 'markdown',
  '.mdx': 'markdown',
  '.txt': 'text',
  '.text': 'text',
  '.rst': 'text',
  '.html': 'html',
  '.htm': 'html',
  '.pdf': 'pdf',
};

export const EXTENSIONS: string[] = Object.keys(FORMATS);

/** In base64, this still fits the default `limits.request_bytes`. */
export const LARGEST_DOCUMENT_BYTES = 14 * 1024 * 1024;

export function formatOf(name: string): Format | undefined {
  return FORMATS[extname(name).toLowerCase()];
}
