/** Saves a file without opening it, so that nothing an agent made runs as a page of the console. */
export function download(filename: string, content: BlobPart): void {
  const href = URL.createObjectURL(new Blob([content], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
