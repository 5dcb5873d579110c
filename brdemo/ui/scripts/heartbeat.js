// Sends a heartbeat while the page is open, so that the session's files do not expire.
import { callHandler } from './rpc.js';

const HEARTBEAT_INTERVAL_MS = 5 * 60 * 1000;

export function mount({ server }) {
  setInterval(() => callHandler(server, 'record_heartbeat').catch(() => {}), HEARTBEAT_INTERVAL_MS);
}
