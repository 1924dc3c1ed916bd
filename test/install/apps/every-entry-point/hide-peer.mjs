// Hides the package HIDDEN_PEER from nestjs-stampede alone, as when only another package of a monorepo depends on it.
import Module, { register } from 'node:module';

const hooks = `export function resolve(name, context, next) {
  const isHidden = (name + '/').startsWith(process.env.HIDDEN_PEER + '/') && context.parentURL.includes('/nestjs-stampede/');
  return next(isHidden ? './none' : name, context);
}`;
register(`data:text/javascript,${encodeURIComponent(hooks)}`);

const resolve = Module._resolveFilename;
Module._resolveFilename = (name, parent, ...rest) => {
  const isHidden =
    `${name}/`.startsWith(`${process.env.HIDDEN_PEER}/`) && parent?.filename?.includes('/nestjs-stampede/');
  return resolve.call(Module, isHidden ? './none' : name, parent, ...rest);
};
