// The example project: one button trains on it, and another checks a recording with its model.
import { createButton, createElement } from '../dom.js';

/** Return the offer that an empty editor shows, and the one that follows the example's training. */
export function createExampleOffers(session) {
  const trainExample = session.wrapHandler(async () => {
    await session.openProject(await session.call('get_example_project'));
    await session.runJob('train_example');
  });
  const checkRecording = session.wrapHandler(async () => {
    // This selects the project's model again, and trains it only if the labels have changed.
    if ((await session.runJob('train_actions'))?.state === 'done') session.trigger('check_example');
  });
  const createOffer = (text, button) =>
    createElement('div', { className: 'links example-offer' }, createElement('span', {}, text), button);
  const trainOffer = createOffer(
    'No videos at hand? Train on four labelled drawings of making tea.',
    createButton('Try an example', trainExample),
  );
  const checkOffer = createOffer(
    'The model has learned to follow the making of tea. Now give it a new recording, in which a step is missing.',
    createButton('Check a recording', checkRecording),
  );
  session.onChange(() => {
    const { project, job } = session;
    trainOffer.hidden = Boolean(project?.videos.length || job?.active);
    checkOffer.hidden = !(project?.isExample && project.rounds.length && project.videos.length) || Boolean(job?.active);
  });
  return [trainOffer, checkOffer];
}
