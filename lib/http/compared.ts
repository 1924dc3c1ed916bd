import { bodyOf, type StoredResponse } from './stored-response.js';

/** What `verify` and shadow mode compare of a response: its body, as JSON if it is that, so that paths can be named. */
export function comparedPartOf(response: StoredResponse): unknown {
  const text = bodyOf(response).toString();
  try {
    return JSON.parse(text);
  } catch {
    return response.body;
  }
}
