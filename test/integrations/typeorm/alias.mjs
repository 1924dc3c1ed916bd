// Changes what a package's name stands for in this process, for `import` and for `require`.
import Module, { register } from 'node:module';

export function alias(name, other) {
  const rename = (given, name, other) => ((given + '/').startsWith(name + '/') ? given.replace(name, other) : given);
  const names = JSON.stringify([name, other]);
  const hooks = `export const resolve = (given, context, next) => next((${rename})(given, ...${names}), context);`;
  register(`data:text/javascript,${encodeURIComponent(hooks)}`);
  const resolve = Module._resolveFilename;
  Module._resolveFilename = (given, ...rest) => resolve.call(Module, rename(given, name, other), ...rest);
}
