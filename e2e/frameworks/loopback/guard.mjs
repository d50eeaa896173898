// Keeps a Node.js framework on loopback, whatever its defaults are. `fetch`, `http` and `tls` all connect through here.
import net from 'node:net';

const LOOPBACK = [undefined, null, '', '127.0.0.1', '::1', 'localhost'];
const connect = net.Socket.prototype.connect;

function hostIn(args) {
  // `net.connect` passes its arguments on as one array.
  const [first, second] = Array.isArray(args[0]) ? args[0] : args;
  if (typeof first === 'object') return first.host;
  return typeof second === 'string' ? second : undefined;
}

net.Socket.prototype.connect = function (...args) {
  const host = hostIn(args);
  if (LOOPBACK.includes(host)) return connect.apply(this, args);
  process.nextTick(() => this.destroy(new Error(`the tests allow only loopback, not ${host}`)));
  return this;
};
