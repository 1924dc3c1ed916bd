// The same adapter, in a process where `typeorm` names version 0.3.
import { alias } from './alias.mjs';

alias('typeorm', 'typeorm-0.3');

export const { openOrm, typeorm, typeormIntegration, entities, Address, Author, Book, Review, Setting, Vault } =
  await import('./app.mjs');
