import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import type { SharedSecret } from '../credential';

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

export function isAdmitted(headers: IncomingHttpHeaders, secret: SharedSecret): boolean {
  const [given, expected] =
    secret.method === 'bearer'
      ? [/^bearer +(.+)$/i.exec(headers.authorization ?? '')?.[1], secret.token]
      : [headers[secret.header.toLowerCase()], secret.key];
  return typeof given === 'string' && timingSafeEqual(digest(given), digest(expected));
}
