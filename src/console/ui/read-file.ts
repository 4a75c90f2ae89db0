export function base64Of(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(new Error(`${file.name} could not be read. If it is a folder, choose its files.`));
    reader.onload = () => resolve(String(reader.result).split(';base64,')[1] ?? '');
    reader.readAsDataURL(file);
  });
}

/** Opens the browser's file chooser. Resolves with no files if it is dismissed. */
export function chooseFiles(accept = ''): Promise<File[]> {
  const input = Object.assign(document.createElement('input'), { type: 'file', multiple: true, accept });
  input.click();
  return new Promise((resolve) => {
    input.onchange = input.oncancel = () => resolve([...(input.files ?? [])]);
  });
}
