/** Changing this changes default keys and tags by row. A name is matched as its words, in lower case, with spaces. */
const SECRET = new RegExp(
  'pass ?(word|phrase|code)|passwd|secret|credential|' +
    '\\b(pass|pwd|pin|otp|jwt|auth|bearer|signature|cvv|cvc)s?$|' +
    '(token|authorization|cookie|session ?id|(api|access|private|license|signing|encryption) ?key)s?$',
);

/** Whether a parameter, field or column with this name is likely to hold a secret: `password`, `apiKey`, `x-auth-token`. */
export function isSecretName(name: string): boolean {
  const words = name.replace(/(?<=[a-z])(?=[A-Z])|[^A-Za-z]+/g, ' ');
  return SECRET.test(words.trim().toLowerCase());
}
