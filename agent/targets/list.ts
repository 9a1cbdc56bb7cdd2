// Every kind of target, exported by the name that its `type` has.
export { file } from './file/kind.js';
export { kafka } from './kafka/kind.js';
export { netbox } from './netbox/kind.js';
export { servicenow } from './servicenow/kind.js';
export { smax } from './smax/kind.js';
