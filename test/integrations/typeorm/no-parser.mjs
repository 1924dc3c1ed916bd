// Makes this process one that has not installed libpg-query.
import { alias } from './alias.mjs';

alias('libpg-query', './none');
