import 'reflect-metadata';

/** What TypeScript emits for decorators on an async method. */
export function decorateMethod({ prototype }, name, decorators, parameterTypes) {
  const types = [Reflect.metadata('design:paramtypes', parameterTypes), Reflect.metadata('design:returntype', Promise)];
  const descriptor = Object.getOwnPropertyDescriptor(prototype, name);
  Object.defineProperty(prototype, name, Reflect.decorate([...decorators, ...types], prototype, name, descriptor));
}
