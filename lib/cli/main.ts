#!/usr/bin/env node
import { setTimeout as pause } from 'node:timers/promises';
import { keepAlive } from '../backends/redis/transport/keep-alive.js';
import { type Invocation, isForDatabase, readArguments } from './arguments.js';
import type { Cache } from './cache.js';
import { clear, deleteKeys, invalidate } from './changes.js';
import { connect } from './connect.js';
import { setMode, stats } from './fleet.js';
import { follow } from './follow.js';
import { HELP } from './help.js';
import { inspect } from './inspect.js';
import { list } from './list.js';
import { printError, printReport, UsageError } from './output.js';

const RUN = { stats, mode: setMode, list, inspect, delete: deleteKeys, invalidate, clear };
/** Between two rounds of `--watch`, each of which takes a second or more itself. */
const WATCH_PAUSE = 1000;
const FAILED = 1;
const MISUSED = 2;

async function main(): Promise<void> {
  const invocation = readArguments(process.argv.slice(2));
  if (invocation === 'help') return console.log(HELP);
  if (isForDatabase(invocation.command)) return follow(invocation);
  const cache = await connect(invocation);
  try {
    await (invocation.watch ? watch(cache, invocation) : run(cache, invocation));
  } finally {
    await cache.engine.close();
  }
}

async function run(cache: Cache, invocation: Invocation): Promise<void> {
  const { command, json } = invocation;
  // Before the change, which may itself leave the namespace empty. Those that ask the replicas go by their answers.
  const warnings = command === 'stats' || command === 'mode' ? [] : await cache.checkNamespace();
  printReport(await RUN[command as keyof typeof RUN](cache, invocation), warnings, json);
}

/** Goes on through an outage, until it is interrupted or nobody reads it. */
async function watch(cache: Cache, invocation: Invocation): Promise<void> {
  let isRead = true;
  process.stdout.on('error', () => (isRead = false));
  while (isRead) {
    await run(cache, invocation).catch((error: Error) => printError(error.message));
    if (!invocation.json) console.log();
    await pause(WATCH_PAUSE);
  }
}

main()
  .catch((error: Error) => {
    printError(error.message);
    process.exitCode = error instanceof UsageError ? MISUSED : FAILED;
  })
  .finally(keepAlive());
