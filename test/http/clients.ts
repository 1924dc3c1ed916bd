import type { Answer } from './client.js';

export const guardOf = (set: (request: any) => unknown) => ({
  prepare: (app: any) => app.useGlobalGuards({ canActivate: (context: any) => (set(context.getArgByIndex(0)), true) }),
});
export const withAccount = guardOf((request) => {
  const [id, tenant] = request.headers['x-api-key']?.split('@') ?? [];
  if (id) request.account = { id, tenant };
});
export const invoices = ({ account }: any) => `invoices of ${account?.id}`;
export const as = (key: string) => ({ 'x-api-key': key });
export const gists = (answers: Answer[]) => answers.map(({ text, cache }) => `${text}: ${cache}`);

export async function inTurn(
  get: (path: string, headers: object) => Promise<Answer>,
  clients: object[],
  path = '/page',
) {
  const answers = [];
  for (const headers of clients) answers.push(await get(path, headers));
  return answers;
}
