// The project's video list, and the import of videos and annotation tables.
import { createButton, formatCount, updateChildren, createElement } from '../dom.js';
import { openFilePicker, getRelativeName, uploadFile, selectVideoFiles } from '../file_picker.js';
import { formatNames, showDialog } from './dialog.js';

// The files that `brdemo train actions` reads from a directory.
const LABEL_LIST = /^labels\.txt$/i;
const SEGMENTS_TABLE = /^segments\.\w+$/i;

/** Return the panel's elements, and accept files dropped on `root`. */
export function createVideoPanel(session, player, root) {
  const list = createElement('ul', { className: 'video-list', 'aria-label': 'Videos' });
  const addSelectedFiles = session.wrapHandler((files) => addFiles(session, files));
  const directoryInput = createElement('input', {
    type: 'text',
    placeholder: 'Or a folder’s path, then Enter',
    'aria-label': 'Add a server folder',
  });
  directoryInput.onkeydown = ({ key }) => key === 'Enter' && session.wrapHandler(() => addDirectory(session, directoryInput.value))();
  root.ondragover = (event) => event.preventDefault();
  root.ondrop = (event) => {
    event.preventDefault();
    if (event.dataTransfer.files.length) addSelectedFiles([...event.dataTransfer.files]);
  };

  const createRow = (video) => {
    const draft = session.drafts.getDraft(video.id);
    const openVideo = () => {
      if (video.id === session.videoId) player.reloadIfFailed();
      session.openVideo(video.id);
      player.element.focus({ preventScroll: true });
    };
    const isNext = video.id === session.project.next && !draft.done;
    const properties = {
      onclick: openVideo,
      'data-key': `video-${video.id}`,
      'aria-current': String(video.id === session.videoId),
    };
    const removeProperties = { className: 'remove', title: 'Remove', 'aria-label': `Remove ${video.title}` };
    return createElement(
      'li',
      { 'data-state': draft.state },
      createElement(
        'button',
        properties,
        createElement('b', {}, video.title),
        isNext ? createElement('span', { className: 'next' }, 'label next') : null,
        createElement('small', {}, formatStatus(session, video, draft)),
      ),
      createButton(
        '✕',
        session.wrapHandler(() => removeVideo(session, video)),
        removeProperties,
      ),
    );
  };
  session.onChange(() => {
    updateChildren(list, session.project?.videos.map(createRow) ?? []);
    directoryInput.hidden = !session.isOwner;
  });
  const importFiles = session.wrapHandler((files) => importTables(session, files));
  const buttonRow = createElement(
    'div',
    { className: 'links' },
    createButton('Add videos', () => openFilePicker({ multiple: true }, addSelectedFiles)),
    createButton('Add a folder', () => openFilePicker({ directory: true }, addSelectedFiles)),
    createButton('Import labels', () => openFilePicker({ multiple: true }, importFiles), {
      title: 'A table or subtitles, from any common tool',
    }),
  );
  return [buttonRow, directoryInput, list];
}

function formatStatus(session, { group }, draft) {
  const lowConfidenceCount = draft.segments.filter((segment) => session.isLowConfidence(segment, draft)).length;
  const parts = [draft.state];
  if (draft.segments.length) parts.push(formatCount(draft.segments.length, 'segment'));
  if (lowConfidenceCount) parts.push(`${lowConfidenceCount} doubtful`);
  if (group) parts.push(`group ${group}`);
  return parts.join(', ');
}

/** Add the videos among `files`, then import the tables among them. */
async function addFiles(session, files) {
  const isTable = ({ name }) => session.settings.tableSuffixes.some((suffix) => name.toLowerCase().endsWith(suffix));
  const isDirectory = files.some((file) => file.webkitRelativePath);
  const otherFiles = files.filter((file) => !isTable(file));
  const shouldAddVideos = otherFiles.length || isDirectory || !files.length;
  const videoIds = shouldAddVideos ? await addVideos(session, selectVideoFiles(otherFiles, session.settings)) : {};
  if (!videoIds) return;
  const tables = files.filter((file) => isTable(file) && !file.name.startsWith('.'));
  await (isDirectory ? importDirectoryTables : importTables)(session, tables, videoIds);
}

async function addDirectory(session, path) {
  const job = await session.runJob('add_directory', { directory: path });
  if (job?.state === 'done') await importDirectoryTables(session, job.result.tables, job.result.videoIds);
}

/** Import a directory's label list and segments table. Other tables may be subtitles or notes, so only list them. */
async function importDirectoryTables(session, tables, videoIds) {
  const getName = (table) => (table instanceof File ? getRelativeName(table) : table.name);
  const isDatasetTable = (table) => [LABEL_LIST, SEGMENTS_TABLE].some((pattern) => pattern.test(getName(table)));
  const skippedNames = tables.filter((table) => !isDatasetTable(table)).map(getName);
  if (skippedNames.length)
    session.addMessage(
      `Skipped: ${formatNames(skippedNames)}. Press Import labels to read segments from a file.`,
      'warning',
    );
  await importTables(session, tables.filter(isDatasetTable), videoIds);
}

/** Upload `videos`. Resolves to their ids by original name, or to null if another project has been opened. */
async function addVideos(session, videos) {
  const projectId = await session.ensureProject();
  const knownIds = new Set(session.project.videos.map(({ id }) => id));
  const errors = [];
  const videoIds = {};
  let addedCount = 0;
  for (const [index, file] of videos.entries()) {
    session.setMessage(`Adding video ${index + 1} of ${videos.length} …`);
    try {
      const id = await session.call('add_video', {
        project_id: projectId,
        upload: await uploadFile(file, session.upload),
      });
      if (!knownIds.has(id)) addedCount += 1;
      knownIds.add(id);
      videoIds[getRelativeName(file)] = id;
      await session.refresh();
    } catch (error) {
      errors.push(error.message);
    }
  }
  const duplicateCount = videos.length - addedCount - errors.length;
  session.setMessage(
    `${formatCount(addedCount, 'video')} added.${duplicateCount ? ` ${duplicateCount} had been added before.` : ''}`,
  );
  for (const error of errors) session.addMessage(error, 'error');
  return projectId === session.project?.id ? videoIds : null;
}

/** Import `tables`, each a File or a server-side `{ name, path }`. One failure does not stop the others. */
async function importTables(session, tables, videoIds = {}) {
  if (!tables.length) return;
  const projectId = await session.ensureProject();
  // The label list comes first, so that it sets the order and the keyboard shortcuts of the labels.
  const labelLists = tables.filter(({ name }) => LABEL_LIST.test(name));
  for (const table of new Set([...labelLists, ...tables])) {
    try {
      await importTable(session, projectId, table, videoIds);
    } catch (error) {
      session.addMessage(error.message, 'error');
    }
  }
}

async function importTable(session, projectId, source, videoIds) {
  const table = source instanceof File ? await uploadFile(source, session.upload) : source.path;
  if (projectId !== session.project?.id)
    throw new Error(`${source.name} was not imported, because another project was opened during its upload.`);
  const request = { table, video_ids: videoIds };
  let response = await session.editProject('import_table', request);
  if (response.subjects) {
    request.subject = await chooseSubject(source.name, response.subjects);
    if (!request.subject) return;
    response = await session.editProject('import_table', request);
  }
  if (response.conflicts) {
    const onConflict = await confirmImport(source.name, response);
    if (!onConflict) return;
    response = await session.editProject('import_table', { ...request, on_conflict: onConflict });
  }
  session.addMessage(response.message);
  for (const error of response.errors) session.addMessage(error, 'error');
  for (const warning of response.warnings) session.addMessage(warning, 'warning');
}

/** Resolves to one of `subjects`, or to '' on cancel. */
async function chooseSubject(name, subjects) {
  const select = createElement(
    'select',
    { 'aria-label': 'Subject' },
    ...subjects.map((subject) => createElement('option', { value: subject }, subject)),
  );
  const lines = [
    `${name} has several subjects: ${formatNames(subjects)}. Choose the one to import.`,
    'To import all of them, cancel, draw a region with the name of each subject, and import the table again.',
  ];
  return (await showDialog([...lines, select], { import: 'Import this subject' })) && select.value;
}

function confirmImport(name, { conflicts, newLabels }) {
  const lines = [];
  if (newLabels.length) lines.push(`${name} has labels that this project lacks: ${formatNames(newLabels)}.`);
  if (!conflicts.length) return showDialog(lines, { keep: 'Add them and import' });
  lines.push(`${name} has other segments than yours for ${formatNames(conflicts)}.`);
  return showDialog(lines, { keep: 'Keep mine, import the rest', replace: 'Replace mine' });
}

async function removeVideo(session, video) {
  const { isUserEdited, segments } = session.drafts.getDraft(video.id);
  const warning = `Remove ${video.title} and its ${formatCount(segments.length, 'segment')} from this project? Your original file stays.`;
  if (isUserEdited && segments.length && !(await showDialog([warning], { remove: 'Remove it' }))) return;
  await session.editProject('remove_video', { video_id: video.id });
}
