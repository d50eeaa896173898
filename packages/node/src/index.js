export { findBinary } from './binary.js';
export { serve } from './serve.js';
