export { mikroOrmIntegration, type MikroOrmIntegrationOptions } from './integration.js';
