// The annotation editor of the Teach tab: a player above an editable timeline, beside the video list.
import { createElement } from '../dom.js';
import { bindKeyboardShortcuts, createCommands } from './commands.js';
import { createExampleOffers } from './example.js';
import { createLabelBar } from './labels.js';
import { Player } from './player.js';
import { createStatusBar, createProjectBar } from './projects.js';
import { createRegionBar } from './regions.js';
import { createLabelScores, createRoundScores } from './scores.js';
import { EditorSession } from './session.js';
import { createTrainingPanel } from './training.js';
import { Timeline } from './timeline.js';
import { createSegmentBar, createTransportBar } from './toolbars.js';
import { createVideoPanel } from './videos.js';

/** Entry point of the component. */
export async function mount({ element, props, watch, ...gradio }) {
  const session = new EditorSession(gradio);
  const player = new Player(session);
  const timeline = new Timeline(session, player);
  const commands = createCommands(session, player, timeline);
  const root = createElement('div', { className: 'editor' });
  const mainColumn = createElement(
    'div',
    { className: 'main-column' },
    player.element,
    createTransportBar(session, player, commands),
    timeline.element,
    createSegmentBar(session, player, commands),
    ...createLabelBar(session, commands),
    createRegionBar(session, player),
  );
  const sidebar = createElement(
    'div',
    { className: 'sidebar' },
    ...createVideoPanel(session, player, root),
    ...createTrainingPanel(session, player, commands),
    createRoundScores(session),
  );
  const header = [createProjectBar(session), createStatusBar(session), ...createExampleOffers(session)];
  root.append(...header, mainColumn, sidebar, createLabelScores(session));
  element.append(root);
  session.notifyListeners();

  session.deferRedrawsDuringClicks(root);
  bindKeyboardShortcuts(root, session, player, commands);
  // Return the focus to the player after mouse input, so that Space and the label shortcuts work.
  const focusPlayer = () => root.querySelector('dialog') || player.element.focus({ preventScroll: true });
  root.addEventListener('click', ({ detail, target }) => detail && target.closest('button') && focusPlayer());
  mainColumn.addEventListener('change', ({ target }) => target.matches('select:hover') && focusPlayer());
  window.addEventListener('beforeunload', (event) => session.drafts?.saveError && event.preventDefault());

  // The Actions tab sets the component's value to open a recognition result for correction.
  const openResult = session.wrapHandler(async () => {
    const { project, video, message } = JSON.parse(props.value);
    await session.openProject(project, video);
    session.setMessage(message);
    focusPlayer();
  });
  const initialLoad = props.value ? openResult() : session.wrapHandler(() => session.openLastProject())();
  watch('value', () => initialLoad.then(openResult));
  await initialLoad;

  // Another window or the Models tab may have changed the project.
  const syncWithServer = () =>
    Promise.all([session.listProjects(), session.refresh()]).catch((error) =>
      session.setMessage(error.message, 'error'),
    );
  window.addEventListener('focus', syncWithServer);
  new IntersectionObserver(([{ isIntersecting }]) => isIntersecting && syncWithServer()).observe(root);
}
