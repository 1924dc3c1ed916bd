const CLEAR_LINE = '\r\x1b[K';

/** Says what is running: on a terminal in one line that is written over, elsewhere line by line. */
export function progress(text) {
  process.stderr.write(process.stderr.isTTY ? `${CLEAR_LINE}${text}` : `${text}\n`);
}

export function print(text) {
  if (process.stderr.isTTY) process.stderr.write(CLEAR_LINE);
  console.log(`${text}\n`);
}
