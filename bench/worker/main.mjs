// A contender's process. It runs each task that lib/workers.mjs sends it, and answers with the result.
import * as blog from './blog.mjs';
import * as bursts from './bursts.mjs';
import * as cold from './cold.mjs';
import * as fleet from './fleet.mjs';
import * as large from './large.mjs';
import * as orm from './orm.mjs';
import * as protection from './protection.mjs';
import * as scaling from './scaling.mjs';
import { open } from './subject.mjs';
import * as throughput from './throughput.mjs';
import * as waking from './waking.mjs';

const serve = async (options) => (await import('./http.mjs')).serve(options);
const tasks = {
  open,
  serve,
  ...orm,
  ...blog,
  ...throughput,
  ...large,
  ...bursts,
  ...cold,
  ...scaling,
  ...protection,
  ...waking,
  ...fleet,
};

// A task that fails ends the process, with its stack on the terminal, and so ends the benchmark.
process.on('message', async ({ task, options }) => process.send({ result: await tasks[task](options) }));
