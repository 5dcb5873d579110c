// The Actions tab's result: handles clicks on it, and polls the recognition job for updates.
import { bindSeekOnClick } from './actions_player.js';
import { callHandler, waitForNextPoll } from './rpc.js';

let restartPolling = null;

/** Poll the session's job from now until it ends. Python binds this to the submission and the end of each job. */
export const pollJob = () => void restartPolling?.();

/** Entry point of the component. Triggers `job_updated` for each new revision of the job's result. */
export function mount({ element, server, trigger }) {
  bindSeekOnClick(element);
  element.addEventListener('click', ({ target }) => {
    if (target.closest('.correct')) trigger('correct');
    if (target.closest('[download$=".chapters.txt"]')) element.querySelector('.chapter-warning')?.removeAttribute('hidden');
  });

  let currentToken = null;
  let lastRevision = null;
  restartPolling = async () => {
    const token = (currentToken = Symbol());
    while (token === currentToken) {
      // A failed poll needs no message: the job's own event reports the failure, and restarts polling when it ends.
      const job = await callHandler(server, 'get_recognition_status').catch(() => null);
      if (!job || token !== currentToken) return;
      const revision = `${job.id}/${job.revision}`;
      if (revision !== lastRevision) trigger('job_updated');
      lastRevision = revision;
      if (!job.active) return;
      await waitForNextPoll();
    }
  };
  pollJob(); // A job may have been submitted before this module had loaded.
}
