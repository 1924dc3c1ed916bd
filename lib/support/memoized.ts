const MAX_RESULTS = 1000;
const MAX_INPUT_LENGTH = 500;

/** Remembers what a pure function gave for short texts, and starts afresh once that is too many. */
export function memoized<Result extends object | string>(compute: (text: string) => Result): (text: string) => Result {
  const results = new Map<string, Result>();
  return (text) => {
    let result = results.get(text);
    if (result !== undefined) return result;
    result = compute(text);
    if (results.size >= MAX_RESULTS) results.clear();
    if (text.length <= MAX_INPUT_LENGTH) results.set(text, result);
    return result;
  };
}
