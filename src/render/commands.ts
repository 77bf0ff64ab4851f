/** A log's origin and a file's name are other people's text, and this line will be pasted into a shell. */
export const shellWord = (text: string): string =>
  /^[\w./:=+@-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

export const verifyCommand = (file: string, logKey: string, more = ""): string =>
  `chirograph verify ${shellWord(file)} --log-key ${shellWord(logKey)}${more && ` ${more}`}`;
