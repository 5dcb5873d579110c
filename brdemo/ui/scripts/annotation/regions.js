// The open video's regions, which are drawn on the player, and its group.
import { createButton, createElement, updateChildren } from '../dom.js';
import { RegionEditor } from '../region_editor.js';
import { formatNames, showDialog } from './dialog.js';

const DRAWING_HINT = 'Drag on the video to draw a rectangle around each subject or station, and type its name.';

/** Return the row that starts and ends drawing. Drawn regions reach the server when they are saved. */
export function createRegionBar(session, player) {
  // While drawing: the project and entry that it began on, and the regions so far.
  let drawing = null;
  let displayedRegions = null;
  const editor = new RegionEditor((regions) => drawing && Object.assign(drawing, { regions, isModified: true }));
  editor.attach(player.video);

  const getSavedRegions = () =>
    (session.project?.videos ?? [])
      .filter(({ recording_id, region }) => region && recording_id === session.video?.recording_id)
      .map(({ region }) => ({ ...region, previous_name: region.name }));
  const setDrawing = (state) => {
    [drawing, displayedRegions] = [state, null];
    editor.setDrawing(Boolean(state));
    session.setMessage(state ? DRAWING_HINT : '');
  };
  const startDrawing = () =>
    setDrawing({ projectId: session.project.id, video: session.video, regions: getSavedRegions() });
  const saveDrawing = session.wrapHandler(async (state, forAllVideos) => {
    document.activeElement?.blur(); // Commits a name that is being typed.
    if ((await saveRegions(session, state, forAllVideos)) && drawing === state) setDrawing(null);
  });

  const drawButton = createButton('Draw regions', startDrawing, {
    title: 'Label each subject or station in the frame separately',
  });
  const saveForAllButton = createButton('Save for all videos', () => saveDrawing(drawing, true), {
    title: 'Every video of the project gets these regions, and so do those that you add later',
  });
  const drawingButtons = [
    createButton('Save regions', () => saveDrawing(drawing, false)),
    saveForAllButton,
    createButton('Discard', () => setDrawing(null)),
  ];
  session.onChange(() => {
    if (drawing && drawing.video.recording_id !== session.video?.recording_id) {
      // Opening another video saves the drawing, unless its own video was removed.
      const state = drawing;
      const { id: projectId = state.projectId, videos = [] } = session.project ?? {};
      const isRemoved = projectId === state.projectId && !videos.some(({ id }) => id === state.video.id);
      setDrawing(null);
      if (state.isModified && !isRemoved) saveDrawing(state, false);
    }
    const regions = getSavedRegions();
    if (!drawing && JSON.stringify(regions) !== displayedRegions) {
      displayedRegions = JSON.stringify(regions);
      editor.setRegions(regions);
    }
    editor.setHighlighted(drawing ? null : (session.video?.region?.name ?? null));
    drawButton.textContent = regions.length ? 'Edit regions' : 'Draw regions';
    drawButton.hidden = Boolean(drawing);
    for (const button of drawingButtons) button.hidden = !drawing;
    bar.disabled = !session.video;
  });
  const bar = createElement(
    'fieldset',
    { className: 'links' },
    drawButton,
    ...drawingButtons,
    createGroupInput(session),
  );
  return bar;
}

/** Resolves to whether the regions were saved. The user confirms a change that deletes segments. */
async function saveRegions(session, { projectId, video, regions }, forAllVideos) {
  const request = { project_id: projectId, video_id: video.id, regions, for_all_videos: forAllVideos };
  const { deletedTitles } = await session.editProject('set_regions', request);
  if (!deletedTitles.length) return true;
  const warning = `This deletes the segments of ${formatNames(deletedTitles)}.`;
  if (!(await showDialog([warning], { delete: 'Delete them' }))) return false;
  await session.editProject('set_regions', { ...request, is_confirmed: true });
  return true;
}

function createGroupInput(session) {
  const suggestions = createElement('datalist', { id: 'teach-groups' });
  // The entry that the box shows. A click on another entry fires `change` before it opens that entry.
  let videoId;
  const saveGroup = session.wrapHandler((request) => session.editProject('set_group', request));
  const input = createElement('input', {
    type: 'text',
    className: 'group',
    placeholder: 'subject or site',
    maxLength: 100,
    onchange: () => saveGroup({ video_id: videoId, group: input.value }),
  });
  input.setAttribute('list', suggestions.id);
  let displayedGroup;
  session.onChange(() => {
    const group = session.video?.group ?? '';
    if (videoId !== session.videoId || (group !== displayedGroup && document.activeElement !== input))
      [videoId, input.value, displayedGroup] = [session.videoId, group, group];
    const groups = new Set(session.project?.videos.map((video) => video.group).filter(Boolean));
    updateChildren(
      suggestions,
      [...groups].map((name) => createElement('option', { value: name })),
    );
  });
  const title = 'Videos of one group are held out together, so that the scores are those of a new subject or site';
  return createElement('label', { title, className: 'group-label' }, 'Group ', input, suggestions);
}
