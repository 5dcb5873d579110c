// The buttons that mark a video as done, propose segments and start training.
import { createButton, createElement } from '../dom.js';
import { formatNames, showDialog } from './dialog.js';
import { fillGaps } from './segments.js';
import { createCommandButton } from './toolbars.js';

const BASE_MODELS = { default: 'Accurate', fast: 'Fast: motion only' };
const FAST_MODEL_HINT =
  'Learns from motion alone, with no download. It trains by itself whenever you mark a video as done.';

/** Return the panel's elements. */
export function createTrainingPanel(session, player, commands) {
  const doneButton = createCommandButton(commands.byName.done);
  const proposeButton = createButton(
    'Propose segments',
    session.wrapHandler(() => proposeSegments(session)),
  );
  const trainButton = createButton(
    'Teach',
    session.wrapHandler(() => trainRound(session, player)),
    { className: 'small-button primary' },
  );
  const trainRetrievalButton = createButton(
    'Teach search too',
    session.wrapHandler(() => session.runJob('train_retrieval')),
    { title: 'So that Search finds these steps in your gallery' },
  );
  const saveBaseModel = session.wrapHandler((name) => session.editProject('set_base_model', { base_model: name }));
  const modelSelect = createElement(
    'select',
    { 'aria-label': 'Model to train', onchange: () => saveBaseModel(modelSelect.value) },
    ...Object.entries(BASE_MODELS).map(([value, title]) => createElement('option', { value }, title)),
  );
  const modelHint = createElement('small', {}, FAST_MODEL_HINT);
  trainOnDone(session, player);
  session.onChange(() => {
    const { draft, job } = session;
    modelSelect.value = session.project?.baseModel ?? 'default';
    modelHint.hidden = modelSelect.value !== 'fast';
    const isBusy = Boolean(job?.active && !job.isPreemptible);
    doneButton.disabled = !draft;
    doneButton.setAttribute('aria-pressed', String(Boolean(draft?.done)));
    doneButton.textContent = draft?.done ? '✓ Done' : 'Mark as done';
    proposeButton.disabled = isBusy || !draft || draft.done;
    trainButton.disabled = trainRetrievalButton.disabled = isBusy || !draft;
  });
  return [
    createElement('div', { className: 'links' }, doneButton, proposeButton),
    createElement('div', { className: 'links' }, trainButton, trainRetrievalButton),
    createElement('label', {}, 'Train ', modelSelect),
    modelHint,
  ];
}

/** With the fast model, start a round when the open video is marked as done, or after the job that is running. */
function trainOnDone(session, player) {
  let [draft, wasDone, pendingProjectId] = [null, false, null];
  const train = session.wrapHandler(() => runRound(session, player));
  session.onChange(() => {
    const { project, job } = session;
    const isMarked = session.draft === draft && draft?.done && !wasDone && draft.isUnsaved;
    if (isMarked && draft.segments.length && project.baseModel === 'fast') pendingProjectId = project.id;
    [draft, wasDone] = [session.draft, session.draft?.done];
    if (!pendingProjectId || (job?.active && !job.isPreemptible)) return;
    const isOpen = pendingProjectId === project?.id;
    pendingProjectId = null;
    if (isOpen) setTimeout(train);
  });
}

async function proposeSegments(session) {
  const { videoId, draft } = session;
  const job = await session.runJob('propose_segments', { video_id: videoId });
  const video = session.project?.videos.find(({ id }) => id === videoId);
  if (job?.state !== 'done' || !video || !draft.isUserEdited) return;
  if (draft.segments.length)
    session.addMessage('Your segments stay as they are. The proposal fills only the gaps between them.');
  draft.update({ segments: fillGaps(draft.segments, video.proposal) });
}

/** Ask about unfinished videos, then train on the finished ones. */
async function trainRound(session, player) {
  const { drafts, project } = session;
  const filterByState = (state) => project.videos.filter(({ id }) => drafts.getDraft(id).state === state);
  const unfinishedVideos = filterByState('in progress');
  if (!unfinishedVideos.length && !filterByState('done').length && session.draft.segments.length)
    unfinishedVideos.push(session.video);
  if (unfinishedVideos.length) {
    const names = formatNames(unfinishedVideos.map(({ title }) => title));
    const lines = [
      `Not marked as done: ${names}.`,
      'Unlabelled frames of a done video are learned as no action.',
    ];
    const choices = { markDone: 'Mark as done and teach' };
    if (filterByState('done').length) choices.skipUnfinished = 'Teach from the others';
    const choice = await showDialog(lines, choices);
    if (!choice) return;
    if (choice === 'markDone') for (const { id } of unfinishedVideos) drafts.getDraft(id).update({ done: true });
  }
  await runRound(session, player);
}

/** Train and propose. If the user is idle afterwards, open the video that active learning suggests. */
async function runRound(session, player) {
  const contentBefore = session.draft?.content;
  const job = await session.runJob('train_actions');
  const isIdle = session.draft?.content === contentBefore && contentBefore?.done && player.video.paused;
  if (job?.state === 'done' && isIdle && session.project.next) session.openVideo(session.project.next);
}
