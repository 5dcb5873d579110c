// Client of the Python handlers that js_components.py exposes.
const POLL_INTERVAL_MS = 400;
const CONNECTION_ERROR = 'The app cannot be reached. Is it still running?';

/** Call the Python handler `name` with the keyword arguments `args`, and resolve to its result. */
export async function callHandler(server, name, args = {}) {
  const response = await server.call({ name, arguments: args }).catch(() => null);
  if (!response || 'error' in response) throw new Error(response?.error ?? CONNECTION_ERROR);
  return response.result;
}

/** Resolve when the next poll of a job's status is due. */
export const waitForNextPoll = () => new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
