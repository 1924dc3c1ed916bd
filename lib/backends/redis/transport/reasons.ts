/** The rest of Redis's error is left out of a log line. */
const MAX_REASON_LENGTH = 200;
const UNTRUSTED = /SELF_SIGNED_CERT|^UNABLE_TO_(VERIFY_LEAF_SIGNATURE|GET_ISSUER_CERT)/;

/** Whether Redis answered with an error, as against not answering. */
export function isReplyError(error: unknown): error is Error {
  return (error as Error | undefined)?.name === 'ReplyError';
}

/**
 * What went wrong, fit for a log line. The error itself goes no further: ioredis puts a command's arguments on it,
 * and Redis repeats those of a command that it does not know, which may be a password or a cached value.
 */
export function reasonOf(error: unknown): string {
  const { message, code } = error as Partial<NodeJS.ErrnoException>;
  const reason = (message || code || 'unknown error')
    .replace(/(, with args| script: \w+, on @user_script).*/s, '')
    .replace(/\p{C}/gu, ' ')
    .replace(/\.$/, '')
    .slice(0, MAX_REASON_LENGTH);
  return UNTRUSTED.test(String(code)) ? `${reason} (to trust it, give "redis" as { url, tls: { ca } })` : reason;
}
